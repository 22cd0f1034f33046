"""llama.cpp for the host's CPU, which quantizes models, runs references and helps triage."""

import os
from pathlib import Path

from farm.artifacts.builds import QUANTIZER
from farm.artifacts.resolver import Resolver
from farm.model.artifact import Artifact
from farm.model.device import DeviceFacts

HOST_LLAMA = "conda:llama.cpp==9222"
HOST_PROGRAMS = (QUANTIZER, "llama-perplexity", "llama-completion", "llama-cli")


def host_build(resolver: Resolver, source: str, host: DeviceFacts) -> Artifact:
    return resolver.build(source, base=Path(), sha256=None, target=host, programs=HOST_PROGRAMS)


def host_threads() -> int:
    """ggml's threads wait for each other by spinning, which crawls once anything else wants a core."""
    return max(1, (os.cpu_count() or 1) // 2)
