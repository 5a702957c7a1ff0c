"""The choice of a GPU behind tfxla-spark, on the GPU natives and the stand-in driver."""

import ctypes

import pytest

from support.jvms import skipping_where_unavailable
from support.sessions import behind, refusal, soft_placement
from testbed import stand_in_cuda
from tfxla.jvm.driver import builder, java
from tfxla.runtimes.releases import DEFAULT_VERSION

pytestmark = pytest.mark.gpu


def assign(*addresses):
    given = behind(builder("AS_SAVED").build())
    gpus = java("dev.tfxla.internal.batch.AssignedGpus")
    settings = gpus.confine(given, java("java.util.Arrays").asList(*addresses))
    return settings.toConfig().getGpuOptions().getVisibleDeviceList()


def assign_uuids():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return [assign("GPU-5f"), assign("GPU-b2"), assign(), getenv(b"CUDA_VISIBLE_DEVICES")]


def assign_after_another_session():
    java("dev.tfxla.internal.natives.NativeRuntime").devices(soft_placement())
    with refusal("number 1. If other code opens a Session first.*mapped to multiple devices"):
        assign("1")


def forget_the_choice():
    chosen = java("dev.tfxla.internal.batch.AssignedGpus").class_.getDeclaredField("chosen")
    chosen.setAccessible(True)
    chosen.set(None, "")


def test_a_clash_is_explained_a_uuid_goes_to_cuda_and_the_first_choice_stands(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with skipping_where_unavailable():
        process = stand_in_cuda.start(DEFAULT_VERSION)
    with process:
        process.call(assign_after_another_session)
        process.call(forget_the_choice)
        assert process.call(assign_uuids) == ["0", "0", "0", b"GPU-5f"]
