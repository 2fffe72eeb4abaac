"""A network on disk: a directory with config.json and safetensors files. Nothing is pickled."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import cattrs
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from memchat.errors import MemChatError
from memchat.networks.migrations import migrate_config, migrate_keys

_CONVERTER = cattrs.Converter(forbid_extra_keys=True)


class InvalidCheckpointError(MemChatError):
    pass


class Checkpoint:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def read_bytes(self, filename: str) -> bytes:
        try:
            return (self.directory / filename).read_bytes()
        except OSError as error:
            raise self.create_error(f"{filename}: {error.strerror}") from None

    def write_bytes(self, filename: str, content: bytes) -> None:
        """Replaces the file atomically."""
        self.directory.mkdir(parents=True, exist_ok=True)
        temporary_path = self.directory / f"{filename}.partial"
        temporary_path.write_bytes(content)
        temporary_path.replace(self.directory / filename)

    def read_config(self) -> dict[str, Any]:
        try:
            return migrate_config(dict(json.loads(self.read_bytes("config.json"))))
        except (ValueError, TypeError) as error:
            raise self.create_error(f"config.json: {error}") from None

    def parse_config[Config](self, config_class: type[Config]) -> Config:
        """Returns config.json as a dataclass. An unknown key is an error."""
        try:
            return _CONVERTER.structure(self.read_config(), config_class)
        except cattrs.BaseValidationError as error:
            causes = "; ".join(cattrs.transform_error(error))
            raise self.create_error(f"config.json: {causes}") from None

    def write_config(self, config: Mapping[str, Any]) -> None:
        self.write_bytes("config.json", json.dumps(config, indent=2).encode() + b"\n")

    def has_tensors(self, name: str) -> bool:
        return (self.directory / f"{name}.safetensors").exists()

    def read_tensors(self, name: str) -> dict[str, Tensor]:
        try:
            return migrate_keys(name, load(self.read_bytes(f"{name}.safetensors")))
        except SafetensorError as error:
            raise self.create_error(f"{name}.safetensors: {error}") from None

    def write_tensors(
        self, name: str, tensors: Mapping[str, Tensor], dtype: torch.dtype = torch.float16
    ) -> None:
        """Floating-point tensors are cast to `dtype`."""
        converted = {
            key: tensor.detach()
            .to("cpu", dtype if tensor.is_floating_point() else None)
            .contiguous()
            for key, tensor in tensors.items()
        }
        self.write_bytes(f"{name}.safetensors", save(converted))

    def load_module[Module: nn.Module](self, name: str, module: Module) -> Module:
        """Loads the weights strictly, and returns `module` frozen for inference."""
        try:
            module.load_state_dict(self.read_tensors(name))
        except RuntimeError as error:  # its first line is a heading, and each other is a cause
            cause = str(error).splitlines()[1].strip()
            raise self.create_error(f"{name}.safetensors does not fit: {cause}") from None
        return module.eval().requires_grad_(False)

    def compute_fingerprint(self, filenames: Sequence[str], settings: str = "") -> str:
        content = b"".join(map(self.read_bytes, filenames)) + settings.encode()
        return sha256(content).hexdigest()[:16]

    def create_error(self, cause: str) -> InvalidCheckpointError:
        return InvalidCheckpointError(f"{self.directory} is not a usable memchat network ({cause})")
