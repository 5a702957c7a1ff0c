"""Reads NumPy archives."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfxla.errors import TfxlaError
from tfxla.jvm.driver import Arrays
from tfxla.model import limits

_HOW_TO_WRITE = "Write it with numpy.savez(file, name=array, ...), without object arrays."
_ONE_CALL = "Give one call's inputs in each file."


def read_arrays(path: Path) -> Arrays:
    if not path.is_file():
        raise TfxlaError(f"The file {path} does not exist.", _HOW_TO_WRITE)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_members(archive.infolist(), path)
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(  # type: ignore[no-untyped-call]
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except TfxlaError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged files
        raise TfxlaError(f"{path} is not a readable .npz file: {error}", _HOW_TO_WRITE) from error
    # Empty strings take no bytes, however many there are.
    if sum(array.size for array in arrays.values()) > limits.INPUT_VALUES:
        raise TfxlaError(f"{path} holds more than {limits.INPUT_VALUES:,} values.", _ONE_CALL)
    return arrays


def _check_members(members: Sequence[zipfile.ZipInfo], path: Path) -> None:
    if any(member.filename in ("[Content_Types].xml", "mimetype") for member in members):
        raise TfxlaError(f"{path} is a workbook, which tfxla cannot read.", "Save it as CSV UTF-8.")
    if len(members) > limits.INPUT_ARRAYS:
        raise TfxlaError(f"{path} holds more than {limits.INPUT_ARRAYS:,} arrays.", _ONE_CALL)
    if sum(member.file_size for member in members) > limits.INPUT_BYTES:
        raise TfxlaError(f"{path} unpacks to more than {limits.INPUT_BYTES >> 20} MB.", _ONE_CALL)
    if any(member.compress_type not in limits.BOUNDED_ZIP_METHODS for member in members):
        raise TfxlaError(f"{path} is compressed in a way that NumPy does not use.", _HOW_TO_WRITE)
