"""Runs a module unchanged, with a small network as the default and a fake as the platform.

Usage: python -m fakes.launch NETWORK PLATFORM URL MODULE [ARGUMENT...]
"""

import os
import runpy
import sys
import threading
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from memchat import pipeline
from memchat.networks import loading

network, platform, url, *sys.argv = sys.argv[1:]
loading.SHIPPED_WEIGHTS = Path(network)
if "BLOCK_MODEL_LOADING" in os.environ:
    pipeline.load_network = lambda _: threading.Event().wait()
if url:
    import_module(f"fakes.{platform}").redirect_client(url, SimpleNamespace(setattr=setattr))
runpy.run_module(sys.argv[0], run_name="__main__")
