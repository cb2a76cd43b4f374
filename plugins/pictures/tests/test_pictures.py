import base64
import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("simsearch_pictures.network", reason="needs plugins/pictures installed, with PyTorch")

import torch
import transformers
from PIL import Image, ImageOps
from simsearch_pictures import files, opening, worker
from simsearch_pictures.encoder import Picture

from simsearch import Collection, SimsearchError
from simsearch.testing import check_plugin

PREPARATION = '{"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}'
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TINY_VIT = TINY | {"image_size": 32, "patch_size": 8}


def saved(model, folder):
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(PREPARATION)
    return str(folder)


def tiny_classifier(folder, seed=0):
    """Its files lack the pooler that `AutoModel` would make up."""
    torch.manual_seed(seed)
    return saved(transformers.ViTForImageClassification(transformers.ViTConfig(**TINY_VIT)), folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_classifier(tmp_path_factory.mktemp("model"))


def noise(seed, shape=(24, 40, 3)):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


SQUARE = noise(0, (32, 32, 3))
SCALED = torch.tensor(SQUARE / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)[None]


def assert_same_direction(found, expected):
    np.testing.assert_allclose(found, (expected / expected.norm()).detach(), atol=1e-5)


def put(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return str(path)


def seen(source):
    return np.asarray(opening.open_picture(source, 100))


def encode(model, sources):
    encoder = Picture(model)
    return encoder.encode(sources, encoder.fit(sources))


def test_conforms(model):
    check_plugin("picture", settings={"model": model})


def test_the_vector_is_the_models_own_class_token(model, tmp_path):
    token = transformers.ViTForImageClassification.from_pretrained(model).vit(SCALED).last_hidden_state[0, 0]
    found = encode(model, [None, put(tmp_path / "a.png", SQUARE)])
    assert_same_direction(found[1], token)
    assert not found[0].any()


@pytest.mark.parametrize(
    ("make", "width"),
    [
        (lambda: transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[8, 12], depths=[1, 1])), 12),
        (
            lambda: transformers.CLIPModel(
                transformers.CLIPConfig(text_config=TINY, vision_config=TINY_VIT, projection_dim=6)
            ),
            6,
        ),
    ],
    ids=["convolutional", "pictures and text"],
)
def test_other_kinds_of_model(tmp_path, make, width):
    vectors = encode(saved(make(), tmp_path / "model"), [put(tmp_path / f"{n}.png", noise(n)) for n in range(2)])
    assert vectors.shape == (2, width)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_masked_autoencoder_sees_the_whole_picture(tmp_path):
    torch.manual_seed(0)
    network = transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY_VIT, initializer_range=0.3)).eval()
    found = encode(saved(network, tmp_path / "model"), [put(tmp_path / "a.png", SQUARE)])
    network.embeddings.config.mask_ratio = 0.0
    assert_same_direction(found[0], network(SCALED).last_hidden_state[0, 0])


def test_a_projection_is_kept_but_not_for_an_earlier_collection(tmp_path):
    network = transformers.CLIPVisionModelWithProjection(transformers.CLIPVisionConfig(**TINY_VIT, projection_dim=6))
    encoder = Picture(saved(network, tmp_path / "model"))
    sources = [put(tmp_path / "a.png", SQUARE)]
    state = encoder.fit(sources)
    assert_same_direction(encoder.encode(sources, state)[0], network(SCALED).image_embeds[0])
    del state["version"]
    assert_same_direction(encoder.encode(sources, state)[0], network.vision_model(SCALED).pooler_output[0])


@pytest.mark.parametrize(
    ("greys", "ground"), [([255], 0), ([245], 0), ([0], 255), ([128], 255), ([0, 255], 128), ([0, 90, 255], 255)]
)
def test_an_icon_gets_a_ground_on_which_it_shows(tmp_path, greys, ground):
    icon = np.zeros((8, 8, 4), np.uint8)
    icon[: len(greys), :4] = [[[grey, grey, grey, 255]] for grey in greys]
    expected = np.where(icon[..., 3:], icon[..., :3], ground)
    np.testing.assert_array_equal(seen(put(tmp_path / "a.png", icon)), expected)


def test_an_earlier_collection_still_lays_icons_on_white(model, tmp_path):
    icon = np.full((8, 8, 4), 255, np.uint8)
    icon[:4, :, 3] = 0
    sources = [put(tmp_path / "icon.png", icon), put(tmp_path / "blank.png", icon[..., :3])]
    encoder = Picture(model)
    state = encoder.fit(sources)
    assert not np.allclose(*encoder.encode(sources, state), atol=1e-4)
    del state["version"]
    np.testing.assert_allclose(*encoder.encode(sources, state), atol=1e-6)


def test_shrinking_by_strips_gives_what_pillow_does_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_STRIP_PIXELS", 5000)
    pixels = noise(0, (313, 407, 3))
    np.testing.assert_array_equal(seen(put(tmp_path / "a.png", pixels)), Image.fromarray(pixels).reduce(3))


@pytest.mark.parametrize(("side", "problem"), [(7000, "next to no detail"), (11_000, "over 120 million")])
def test_a_small_file_of_a_huge_picture_is_refused_unread(model, tmp_path, side, problem):
    Image.new("1", (side, side)).save(tmp_path / "a.png")
    cut_short = (tmp_path / "a.png").read_bytes()[:200]  # unpacking it would give another error
    with pytest.raises(SimsearchError, match=problem):
        encode(model, ["data:image/png;base64," + base64.b64encode(cut_short).decode()])


def test_the_application_never_loads_pytorch_and_the_worker_never_faiss(model, tmp_path):
    put(tmp_path / "a.png", noise(0))
    program = f"""
import sys, simsearch
from simsearch_pictures import worker
simsearch.Collection.build({str(tmp_path)!r}, settings={{"picture.model": {model!r}}})
print("torch" in sys.modules, worker.call(eval, "'faiss' in __import__('sys').modules"))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (run.stdout, run.stderr) == ("False False\n", "")


def test_threads_get_their_own_answers_and_a_dead_worker_is_replaced():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda number: worker.call(abs, -number), range(50))) == list(range(50))
    with pytest.raises(ChildProcessError, match="has stopped"):
        worker.call(os._exit, 1)
    assert worker.call(print, "noise") is None
    assert worker.call(os.getppid) == os.getpid()


def test_a_picture_is_seen_as_a_person_sees_it(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6  # to be turned a quarter clockwise
    np.testing.assert_array_equal(seen(put(tmp_path / "a.png", np.rot90(noise(0)), exif=turned)), noise(0))
    greys = np.arange(256, dtype=np.uint8).reshape(16, 16)
    np.testing.assert_array_equal(seen(put(tmp_path / "b.png", greys)), np.dstack([greys] * 3))
    np.testing.assert_array_equal(seen(put(tmp_path / "c.png", greys * np.uint16(257))), np.dstack([greys] * 3))
    assert (seen(put(tmp_path / "d.png", np.zeros((4, 4, 4), np.uint8))) == 255).all()
    assert seen(put(tmp_path / "e.png", noise(0, (2, 5000, 3)))).shape == (2, 16, 3)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_set_upright(tmp_path, suffix, orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    source = put(tmp_path / f"a.{suffix}", noise(0), exif=tags)
    with Image.open(source) as picture:
        np.testing.assert_array_equal(seen(source), ImageOps.exif_transpose(picture))


def test_a_tag_of_the_wrong_type_does_no_harm(tmp_path):
    tags = Image.Exif()
    tags[0x0112] = 6
    tags[0x010F] = "Maker"
    odd = tags.tobytes().replace(b"\x01\x0f", b"\x01\x28")  # the maker's name becomes a unit, which is a number
    source = put(tmp_path / "a.png", np.rot90(noise(0)), exif=odd)
    np.testing.assert_array_equal(seen(source), noise(0))


def test_faulty_pictures_are_named_together(model, tmp_path):
    put(tmp_path / "good.jpg", noise(0))
    Image.new("1", (7000, 7000)).save(tmp_path / "huge.png")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:-200])
    (tmp_path / "words.jpg").write_text("not a picture")
    with pytest.raises(SimsearchError, match=r"cut.jpg cannot be read.*\n.*huge.png has over.*\n.*words.jpg is not a"):
        Collection.build(tmp_path, settings={"picture.model": model})


def test_a_folder_is_built_searched_and_shown(model, tmp_path):
    for number in range(6):
        put(tmp_path / "photos" / "ab"[number % 2] / f"{number}.png", noise(number, (200, 400, 3)))
    Collection.build(tmp_path / "photos", learner="none", settings={"picture.model": model}, path=tmp_path / "c")
    query = (tmp_path / "photos" / "b" / "3.png").read_bytes()
    shutil.rmtree(tmp_path / "photos")
    items = Collection.open(tmp_path / "c")
    assert items.search([query], 1).ids.tolist() == [["b/3.png"]]
    url = items.thumbnails(["b/3.png"])[0]["image"]
    assert Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size == (160, 80)


def test_other_weights_are_refused_and_moved_ones_are_found(tmp_path, monkeypatch):
    encoder = Picture(tiny_classifier(tmp_path / "model"))
    sources = [put(tmp_path / "a.png", noise(0))]
    state = encoder.fit(sources)
    before = encoder.encode(sources, state)
    (tmp_path / "model").rename(tmp_path / "moved")
    tiny_classifier(tmp_path / "model", seed=1)
    files.verified.cache_clear()
    with pytest.raises(SimsearchError, match="other weights"):
        encoder.encode(sources, state)
    monkeypatch.setenv("SIMSEARCH_PICTURE_MODEL", str(tmp_path / "moved"))
    np.testing.assert_array_equal(encoder.encode(sources, state), before)


def test_the_default_model_knows_a_picture_that_was_cropped_and_shrunk(tmp_path):
    from sklearn.datasets import load_sample_images

    try:
        state = Picture().fit([])
    except SimsearchError as error:
        pytest.skip(str(error))
    temple, flower = load_sample_images().images
    pictures = [temple, flower, flower[40::3, 60::3]]
    vectors = Picture().encode([put(tmp_path / f"{n}.jpg", each) for n, each in enumerate(pictures)], state)
    assert len(state["revision"]) == 40
    assert vectors[2] @ vectors[1] > 0.7 > 0.3 > vectors[2] @ vectors[0]
