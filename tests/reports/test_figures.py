"""Every figure script, at a scale too small for physics."""

import pytest
from PIL import Image

from phaselens.physics import open_dataset
from phaselens.reports import make_figures
from phaselens.reports.figures.mbl import fig01_density_of_states
from phaselens.reports.figures.mbl import plans as mbl
from phaselens.reports.figures.qmc import plans as qmc

TINY = {
    "mbl": (mbl, dict.fromkeys((6, 7, 8), mbl.Effort(200, 30, 40, points=11))),
    "qmc": (qmc, qmc.Effort(3, 20, 20, 0.001, 160, (8, 64), (64,), 200, 8, 1, 1, 20)),
}


@pytest.mark.filterwarnings("ignore::phaselens.physics.ChainWarning")
@pytest.mark.parametrize(("paper", "count"), [("mbl", 12), ("qmc", 4)])
def test_a_paper_is_drawn_and_then_redrawn_from_its_data(paper, count, tmp_path, monkeypatch):
    protocol, effort = TINY[paper]
    monkeypatch.setitem(protocol.SCALES, "tiny", effort)
    files = make_figures(paper, tmp_path, scale="tiny", workers=1)
    assert len(files) == count
    for file in files:
        with Image.open(file.with_suffix(".png")) as picture:
            inches = picture.width / picture.info["dpi"][0]
        assert min(abs(inches - 3.375), abs(inches - 6.75)) < 0.01
        assert open_dataset(file.with_suffix(".nc")).attrs["scale"] == "tiny"
    table = (tmp_path / "comparison.md").read_text(encoding="utf-8")
    assert len(table.splitlines()) > 15

    files[1].unlink()
    (tmp_path / "simulations").rename(tmp_path / "elsewhere")
    assert all(file.exists() for file in make_figures(paper, tmp_path, scale="tiny"))
    assert not (tmp_path / "simulations").exists()
    assert (tmp_path / "comparison.md").read_text(encoding="utf-8") == table
    with pytest.raises(FileExistsError, match="scale tiny"):
        make_figures(paper, tmp_path)


def test_a_figure_of_another_revision_is_replaced_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setitem(mbl.SCALES, "tiny", TINY["mbl"][1])
    (file,) = make_figures("mbl", tmp_path, [1], scale="tiny")
    monkeypatch.setattr(fig01_density_of_states, "REVISION", 7, raising=False)
    with pytest.raises(FileExistsError, match=r"another version of phaselens made figures \[1\]"):
        make_figures("mbl", tmp_path, [1], scale="tiny")
    make_figures("mbl", tmp_path, [1], scale="tiny", overwrite=True)
    assert open_dataset(file.with_suffix(".nc")).attrs["revision"] == 7
