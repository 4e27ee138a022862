import pytest

pytest.importorskip("torch", reason="importing needs the train extra")
