from PIL import Image

from support.manual import follow
from support.scenes import view


def test_the_pages_examples_run(tmp_path, capsys):
    for kind in range(2):
        (folder := tmp_path / "photos" / f"kind{kind}").mkdir(parents=True)
        for number in range(10):
            Image.fromarray(view(kind, number)).save(folder / f"{number}.png")
    scene = Image.fromarray(view(9, size=(96, 128)))
    scene.paste(Image.fromarray(view(1, 0)), (32, 24))
    scene.save(tmp_path / "scene.png")

    serve = "foveal serve photos\nfoveal sync"
    assert "kind1" in follow("docs/scan.md", tmp_path, serve=serve)
    assert "kind1 32 24 64 48" in capsys.readouterr().out
    assert "Accuracy 100.0%" in follow("docs/evaluate.md", tmp_path, serve=serve)
    assert (tmp_path / "found.png").is_file() and (tmp_path / "matrix.png").is_file()
