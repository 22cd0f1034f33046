"""Turns a job's sources into artifacts, and derives models from models."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter

from farm.artifacts import selection
from farm.artifacts.builds import QUANTIZER
from farm.artifacts.facts import GGUF, read_facts, read_non_model_kind
from farm.artifacts.files import explaining_os_errors, first_bytes, list_files, safe_name
from farm.artifacts.hashing import is_sha256
from farm.artifacts.host_programs import require_success, run_program
from farm.artifacts.integrity import reading, refusal
from farm.artifacts.sources import Sources
from farm.model.artifact import Artifact, ModelFacts
from farm.model.errors import UserError
from farm.model.names import non_model_kind

# Raise these when a change alters what is made, so that cached results are made again.
_CONVERTER_VERSION = "1"
_FACTS_VERSION = "2"

_KIND: TypeAdapter[str | None] = TypeAdapter(str | None)


class Resolver(Sources):
    @explaining_os_errors()
    def derive(self, key: Sequence[str], name: str, make: Callable[[Path], None]) -> Artifact:
        """What `make` leaves at the path that it is given, a file or a folder. It runs once for each key.

        The artifacts whose digests are in `key` are its inputs: nothing is kept unless they stayed intact.
        """

        def add() -> Artifact:
            with self.cache.scratch() as scratch:
                output = scratch / safe_name(name)
                with self._reading(*filter(is_sha256, key)):
                    make(output)
                if output.is_dir():
                    return self.cache.add_folder(list_files(output), name=name)
                if not output.is_file():
                    raise UserError(f"{name} was not made: the command succeeded but wrote nothing.")
                return self.cache.add_file(output, name=output.name)

        return self._once(("derived", *key), add).model_copy(update={"name": name})

    @explaining_os_errors()
    def as_gguf(self, model: Artifact) -> Artifact:
        if model.device_path:
            kind = non_model_kind(model.name)
            selection.refuse_non_model(model.origin, kind and f"by its name {kind}")
            # Should it be a folder, staging looks for the one model in it.
            return model.model_copy(update={"is_file": True})
        if model.is_file or model.entry:
            path = self.cache.path(model)
            selection.refuse_non_model(model.name, self._non_model_kind(model, path, model.name))
            # A damaged .gguf goes through, so that the engine is the one to refuse it.
            if model.entry or model.name.lower().endswith(".gguf") or first_bytes(path) == GGUF:
                return model
            raise selection.NotAModelError(
                f"{model.name} is not a GGUF file", "Name its whole folder, or convert it with 'prepare:'."
            )
        files, tree = self.cache.files(model), self.cache.path(model)
        models, others = selection.gguf_models(
            files, lambda name: self._non_model_kind(model, tree / name, name)
        )
        if models or (others and "config.json" not in files):
            origin = model.origin or model.name
            found = selection.only_model(origin, models, others, self._say_once)
            added = self._add_with_parts(tree / found, f"{origin}/{found}")
            hashes = self.cache.hashes(model.digest)
            for part, entry in zip(
                selection.gguf_parts(found) or [found], self.cache.manifest(added).entries, strict=True
            ):
                if entry.sha256 != hashes[tree / part]:
                    raise refusal(self.cache, tree / part)
            return added

        def convert(output: Path) -> None:
            from farm.artifacts.convert import convert_to_gguf

            self._progress(f"converting {model.name} to GGUF")
            convert_to_gguf(self.cache.path(model), output, model.name)

        made = self.derive(("convert", _CONVERTER_VERSION, model.digest), f"{model.name}-f16.gguf", convert)
        return _derived_from(made, model, "converted to f16")

    def quantize(self, model: Artifact, quantization: str, *, tool: Artifact) -> Artifact:
        kind = quantization.strip().lower()
        if not re.fullmatch(r"[a-z]\w*", kind):
            raise UserError(f"{quantization!r} is not a quantization. Write it like q8_0 or q4_k_m.")
        _refuse_on_device(model, "quantize")
        model = self.as_gguf(model)
        present = self.model_facts(model).quantization
        if present == kind:
            return model

        def make(output: Path) -> None:
            self._progress(f"quantizing {model.name} to {kind}")
            done = self.run_on_host(tool, QUANTIZER, [str(self.cache.path(model)), str(output), kind.upper()])
            if b"invalid ftype" in done.stderr or b"invalid nthread" in done.stderr:
                raise UserError(f"this {QUANTIZER} knows no {quantization!r}. Try q8_0, q4_0 or q4_k_m.")
            if done.returncode and b"requantizing" in done.stderr:
                raise UserError(f"{model.name} is already quantized ({present}). Start from its F16 file.")
            require_success(done, f"{QUANTIZER} could not make {kind} of {model.name}")

        stem = re.sub(
            r"([-_.](b?f16|fp16|f32))?(-\d{5}-of-\d{5})?\.gguf$", "", model.name, flags=re.IGNORECASE
        )
        made = self.derive(("quantize", model.digest, kind, tool.digest), f"{stem}-{kind}.gguf", make)
        return _derived_from(made, model, f"quantized to {kind}")

    @explaining_os_errors()
    def prepare(self, model: Artifact, command: str, *, base: Path, secrets: Sequence[str] = ()) -> Artifact:
        _refuse_on_device(model, "prepare")

        def make(output: Path) -> None:
            self._progress(f"preparing {model.name}")
            paths = {"FARM_INPUT": str(self.cache.path(model)), "FARM_OUTPUT": str(output)}
            done = run_program(
                ["sh", "-c", _with_variables(command)],
                f"the 'prepare' command of {model.name}",
                self._deadline,
                cwd=base,
                env=os.environ | paths,
            )
            require_success(done, f"the 'prepare' command failed on {model.name}", secrets)
            if not output.exists():
                raise UserError("the 'prepare' command wrote nothing. Have it write to {output}.")

        key = ("prepare", model.digest, command, str(base.resolve()), *self._named_files(command, base))
        stem, suffix = os.path.splitext(model.name) if model.is_file else (model.name, "")  # noqa: PTH122
        made = self.derive(key, f"{stem}-prepared{suffix}", make)
        if not made.is_file:
            suffix = ""
        elif first_bytes(self.cache.path(made)) == GGUF:
            suffix = ".gguf"
        return _derived_from(made.model_copy(update={"name": f"{stem}-prepared{suffix}"}), model, "prepared")

    def run_on_host(
        self, build: Artifact, program: str, args: Sequence[str]
    ) -> subprocess.CompletedProcess[bytes]:
        root = self.cache.path(build)
        path = next((each for each in (root / "bin" / program, root / program) if each.is_file()), None)
        if path is None:
            raise UserError(
                f"the build {build.origin or build.name} has no {program}. Build it with that tool."
            )
        variables = {
            name: os.pathsep.join(filter(None, [str(root / "lib"), str(path.parent), os.environ.get(name)]))
            for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
        }
        try:
            return run_program([path, *args], program, self._deadline, env=os.environ | variables)
        except OSError as error:
            raise UserError(
                f"{program} of {build.origin or build.name} cannot run on this host ({error.strerror}). "
                "Give the job a build for the host too."
            ) from error

    @explaining_os_errors()
    def model_facts(self, model: Artifact) -> ModelFacts:
        if model.device_path:
            return ModelFacts()

        def read() -> str:
            files = self.cache.files(model)
            with self._reading(model.digest):
                return read_facts(files).model_dump_json()

        return self._remembered(("facts", _FACTS_VERSION, model.digest), read, ModelFacts.model_validate_json)

    def _non_model_kind(self, model: Artifact, path: Path, name: str) -> str | None:
        if (sha256 := self.cache.hashes(model.digest).get(path)) is None:
            return non_model_kind(name)

        def read() -> str:
            with reading(self.cache, {path: sha256}):
                return json.dumps(read_non_model_kind(path, name))

        return self._remembered(("kind", _FACTS_VERSION, sha256, name), read, _KIND.validate_json)

    def _reading(self, *digests: str) -> AbstractContextManager[None]:
        hashes = {path: sha256 for each in digests for path, sha256 in self.cache.hashes(each).items()}
        # Of a file that is gone, the reader's own request for its path says more.
        return reading(self.cache, {path: sha256 for path, sha256 in hashes.items() if path.exists()})

    def _named_files(self, command: str, base: Path) -> list[str]:
        """The hashes of the scripts that a command names, so that editing one prepares the model again."""
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            words = command.split()
        written = {after for before, after in pairwise(words) if before.endswith(">")}
        paths = [base / word.rstrip(";") for word in words if word not in written]
        return [self.cache.sha256(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def _with_variables(command: str) -> str:
    """Turns {input} and {output} into variables, quoted to suit the quotes that they stand in."""
    quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal quote
        if role := match["role"]:
            variable = f"${{FARM_{role.upper()}}}"
            return variable if quote == '"' else f'{quote}"{variable}"{quote}'
        if match[0] in ("'", '"') and quote in ("", match[0]):
            quote = "" if quote else match[0]
        return match[0]

    return re.sub(r"""\\.|['"]|(?<!\$)\{(?P<role>input|output)\}""", replace, command)


def _refuse_on_device(model: Artifact, key: str) -> None:
    if model.device_path:
        raise UserError(f"'{key}' runs on the host, and {model.origin} is on the device. Name a host's copy.")


def _derived_from(made: Artifact, model: Artifact, how: str) -> Artifact:
    return made.model_copy(update={"origin": f"{model.origin or model.name}, {how}"})
