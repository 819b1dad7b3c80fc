"""Downloads facebook/dinov2-small. The other kinds of model are tiny, with random weights."""

import io
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from skimage import data as photographs

import foveal
from benchmarks import datasets
from benchmarks.scan import overlap
from foveal.images.features import features_named
from foveal_client.errors import BadRequest

DINO = "facebook/dinov2-small"
THINGS = {
    "astronaut": photographs.astronaut(),
    "cat": photographs.chelsea(),
    "coffee": photographs.coffee(),
}
TINY = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = {**TINY, "image_size": 32, "patch_size": 8}


def glimpse(picture, seed):
    """Four fifths of the picture, each way, mirrored for an odd seed."""
    size = np.array(picture.shape[:2])
    top, left = np.random.default_rng(seed).integers(size // 5)
    height, width = size * 4 // 5
    return picture[top : top + height, left : left + width][:, :: (-1) ** seed].copy()


def teach(client):
    for label, picture in THINGS.items():
        client.learn_many([glimpse(picture, seed) for seed in range(5)], [label] * 5)
    client.sync()


@pytest.fixture(scope="module")
def dino():
    return features_named(f"hf:{DINO}")


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with foveal.open(
        tmp_path_factory.mktemp("state"), timeout=600, features=f"hf:{DINO}"
    ) as client:
        teach(client)
        yield client


def save(folder, model):
    model.save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return f"hf:{folder}"


def test_the_vector_is_the_one_that_transformers_gives(dino):
    picture = np.asarray(Image.fromarray(THINGS["cat"]).resize((308, 308)))
    scaled = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    inputs = torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None]
    expected = (
        transformers.AutoModel.from_pretrained(DINO)(inputs).pooler_output[0].detach().numpy()
    )
    assert dino.describe(picture) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (3, 500), (2, 3, 3)])
def test_any_shape_of_picture(dino, shape):
    vector = dino.describe(np.full(shape, 9, np.uint8))
    assert (vector.shape, vector.dtype) == ((384,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_unseen_views_are_named_and_strangers_refused(taught):
    answers = taught.recognize_many([glimpse(picture, 11) for picture in THINGS.values()])
    assert [answer.label for answer in answers] == list(THINGS)
    assert not taught.recognize(photographs.rocket()).known


def test_scan(taught):
    scene = Image.fromarray(photographs.rocket()).resize((600, 400))
    scene.paste(Image.fromarray(glimpse(THINGS["cat"], 12)).resize((300, 200)), (206, 122))
    [found] = taught.scan(scene, [(200, 300)], timeout=600)
    assert found.label == "cat"
    assert overlap((found.x, found.y, found.width, found.height), (206, 122, 300, 200)) > 0.5


def test_evaluate_finds_a_copy_that_was_saved_again(taught):
    file = io.BytesIO()
    Image.fromarray(glimpse(THINGS["coffee"], 0)).save(file, "JPEG", quality=90)
    copy = taught.learn(file.getvalue(), "coffee")
    report = taught.evaluate()
    taught.forget(copy)
    assert report.accuracy == 1
    assert copy in [duplicate.id for duplicate in report.duplicates]


def test_a_daemon_changes_its_features_and_loses_nothing(serve):
    daemon = serve()
    with daemon.client(timeout=600) as client:
        teach(client)
        daemon.stop()
        daemon.start("--features", f"hf:{DINO}")
        assert client.recognize(glimpse(THINGS["cat"], 0)).label == "cat"
        client.sync()
        status = client.status()
        assert (status.features, status.labels) == (f"hf:{DINO}", dict.fromkeys(THINGS, 5))
        # Upside down and grey, it has little left that the weight-free features could go by.
        assert client.recognize(THINGS["cat"][::-1, :, 1].copy()).best == "cat"


def test_flowers(data, tmp_path):
    taught, unseen = datasets.split(datasets.load(data / "flowers"), 10, seed=9)
    unseen = unseen.take(range(0, len(unseen), 10))
    with foveal.open(tmp_path, timeout=600, features=f"hf:{DINO}") as client:
        client.learn_many(taught.pictures, taught.labels)
        client.sync()
        named = [answer.best for answer in client.recognize_many(unseen.pictures)]
    assert np.mean(np.array(named) == unseen.labels) > 0.85


@pytest.mark.parametrize(
    "make",
    [
        lambda: transformers.ViTModel(transformers.ViTConfig(**VISION)),
        lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)),
        lambda: transformers.CLIPModel(
            transformers.CLIPConfig(text_config=TINY, vision_config=VISION)
        ),
        lambda: transformers.ResNetForImageClassification(
            transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
        ),
    ],
    ids=["vit", "classifier", "clip", "resnet"],
)
def test_a_model_in_a_folder_is_known_by_its_weights(tmp_path, make):
    first = features_named(save(tmp_path / "first", make()))
    moved = features_named(f"hf:{shutil.move(tmp_path / 'first', tmp_path / 'moved')}")
    other = features_named(save(tmp_path / "other", make()))
    assert first.key == moved.key != other.key
    assert np.array_equal(first.describe(THINGS["cat"]), moved.describe(THINGS["cat"]))
    assert first.describe(THINGS["cat"]).shape == (16,)


def test_what_is_no_safe_image_encoder_is_refused(tmp_path):
    pickled = transformers.ViTModel(transformers.ViTConfig(**VISION))
    save(tmp_path / "pickled", pickled)
    (tmp_path / "pickled/model.safetensors").unlink()
    torch.save(pickled.state_dict(), tmp_path / "pickled/pytorch_model.bin")
    save(tmp_path / "text", transformers.BertModel(transformers.BertConfig(**TINY)))
    (tmp_path / "empty").mkdir()
    for name in ("pickled", "text", "empty", "absent"):
        with pytest.raises(BadRequest, match="cannot use"):
            features_named(f"hf:{tmp_path / name}")
    with pytest.raises(BadRequest, match="needs a model"):
        features_named("hf:")
