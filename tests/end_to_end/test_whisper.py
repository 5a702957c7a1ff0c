"""The real openai/whisper-tiny, exported with a compiled `generate`."""

import pytest

from support.jvms import observe
from support.models import ops
from testbed.models import exported
from tfxla import TfxlaError, rewrite

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_stripped_model_gives_the_same_tokens(jvms, tmp_path):
    source, stripped = exported("whisper"), tmp_path / "stripped"
    assert "young man" in source.folder.with_name("text.txt").read_text()
    assert "XlaDynamicUpdateSlice" in ops(source.folder)
    with pytest.raises(TfxlaError, match="registered compiler"):
        jvms.stand_in_gpu().call(observe, source.folder, source.inputs())

    rewrite(source.folder, output=stripped, verify=False)
    for java in (jvms.cpu(), jvms.stand_in_gpu()):
        run = java.call(observe, stripped, source.inputs())
        assert not run.used_xla
        assert run.outputs["tokens"].tolist() == source.outputs()["tokens"].tolist()
