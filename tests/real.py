"""Real engine builds and a real model, fetched once into the git-ignored .cache/."""

import platform
import sys
from pathlib import Path

import pytest

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.lab import accelerator_build
from farm.model.device import DeviceFacts
from tests.lab.fixtures import skip_where_unavailable

ROOT = Path(__file__).parents[1]
SMOLLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAMS = ("llama-bench", "llama-cli", "llama-completion", "llama-perplexity", "llama-tokenize")
HOST = DeviceFacts(
    platform="linux",
    system="macos" if sys.platform == "darwin" else "linux",
    arch=platform.machine(),
    glibc=platform.libc_ver()[1] or None,
)


def llama_build(resolver, version, programs=PROGRAMS):
    """Without MKL's kernels for particular CPUs: tests stage it often, and the generic one runs anywhere."""
    whole = resolver.build(
        f"conda:llama.cpp=={version}", base=ROOT, sha256=None, target=HOST, programs=programs
    )
    files = {name: path for name, path in resolver.cache.files(whole).items() if "libmkl_avx" not in name}
    return resolver.cache.add_folder(files, name=whole.name, origin=whole.origin, executables=files.keys())


@pytest.fixture(scope="session")
def real_cache():
    return Cache(ROOT / ".cache" / "real")


@pytest.fixture(scope="session")
def real_resolver(real_cache):
    return Resolver(real_cache, print)


@pytest.fixture(scope="session")
def llama(real_resolver):
    """The artifact whose programs `llama_bin` holds."""
    return llama_build(real_resolver, 9222)


@pytest.fixture(scope="session")
def llama_bin(real_cache, llama):
    return real_cache.path(llama) / "bin"


@pytest.fixture(scope="session")
def old_llama_bin(real_cache, real_resolver):
    return real_cache.path(llama_build(real_resolver, 5649)) / "bin"


@pytest.fixture(scope="session")
def current_llama_bin():
    with skip_where_unavailable():
        return accelerator_build.build()


@pytest.fixture(scope="session")
def smollm(real_resolver):
    """The artifact that `smollm_hf` holds."""
    return real_resolver.model(SMOLLM, base=ROOT, sha256=None)


@pytest.fixture(scope="session")
def smollm_hf(real_cache, smollm):
    return real_cache.path(smollm)


@pytest.fixture(scope="session")
def smollm_f16(real_cache, real_resolver, smollm):
    return real_cache.path(real_resolver.as_gguf(smollm))


@pytest.fixture(scope="session")
def smollm_q8_0(real_cache, real_resolver, smollm, llama):
    return real_cache.path(real_resolver.quantize(smollm, "q8_0", tool=llama))


@pytest.fixture(scope="session")
def smollm_q4_0(real_cache, real_resolver, smollm, llama):
    return real_cache.path(real_resolver.quantize(smollm, "q4_0", tool=llama))
