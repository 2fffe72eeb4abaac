import sys

from memchat.cli.main import main

sys.exit(main())
