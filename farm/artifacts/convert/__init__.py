"""A small converter from Llama-architecture safetensors to an F16 GGUF. It refuses what it does not know."""

from pathlib import Path

from gguf import GGUFWriter

from farm.artifacts.convert.llama import describe_model, plan_tensors, read_config
from farm.artifacts.convert.tensors import UnsupportedError, read_tensors
from farm.artifacts.convert.vocabulary import describe_vocabulary
from farm.model.errors import UserError


def convert_to_gguf(folder: Path, output: Path, name: str) -> None:
    writer = GGUFWriter(output, "llama")
    try:
        _write(folder, writer)
    except UnsupportedError as error:
        raise _refusal(name, str(error)) from None
    except (KeyError, ValueError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise _refusal(name, f"its files are damaged or incomplete ({error!r})") from error
    finally:
        writer.close()


def _write(folder: Path, writer: GGUFWriter) -> None:
    config = read_config(folder)
    describe_model(writer, config)
    describe_vocabulary(writer, folder, config)
    planned = plan_tensors(read_tensors(folder), config)
    for tensor in planned:
        writer.add_tensor_info(tensor.name, tensor.shape, tensor.dtype, tensor.size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    # One tensor at a time is in memory.
    for tensor in planned:
        writer.write_tensor_data(tensor.load().astype(tensor.dtype))


def _refusal(name: str, reason: str) -> UserError:
    return UserError(
        f"cannot convert {name} to GGUF: {reason}. Name a GGUF file, or convert it yourself, as in "
        "'prepare: python convert_hf_to_gguf.py {input} --outfile {output}'."
    )
