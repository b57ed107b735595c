"""Each family from Python: the same model as the command's, and what it is for."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.special import logsumexp

import harmonium as hm
import toys

SHORT = {"epochs": 2, "random_state": 1}
DEEP = {"n_components": (6, 4), "pretraining_epochs": 2} | SHORT
DEEP_FLAGS = "--hidden 6,4 --pretraining-epochs 2 --epochs 2"


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (
            hm.RBM(5, hidden_units="drelu", centring=False, **SHORT),
            "--hidden 5 --hidden-units drelu --no-centring --epochs 2",
        ),
        (hm.DBM(**DEEP), f"--model dbm {DEEP_FLAGS}"),
        (hm.DBN(**DEEP), f"--model dbn {DEEP_FLAGS}"),
        (hm.Autoencoder(code="binary", **DEEP), f"--model autoencoder --code binary {DEEP_FLAGS}"),
        (hm.Helmholtz((6, 4), **SHORT), "--model helmholtz --hidden 6,4 --epochs 2"),
        (hm.FullyVisible(objective="pseudo", **SHORT), "--model visible --objective pseudo --epochs 2"),
        (hm.Mixture(3, **SHORT), "--model mixture --hidden 3 --epochs 2"),
        (hm.Independent(random_state=1), "--model independent"),
        (
            hm.CovarianceRBM((4, 2), visible_units="gaussian", monitor=False, **SHORT),
            "--model covariance --hidden 4,2 --visible-units gaussian --no-monitor --epochs 2",
        ),
        (hm.Multimodal(pathways={"y": 3}, **DEEP), f"--pathway y=3 {DEEP_FLAGS}"),
        (hm.GatedRBM(4, factors=5, joint=True, **SHORT), "--model gated --hidden 4 --factors 5 --joint --epochs 2"),
    ],
    ids=lambda each: "" if isinstance(each, str) else type(each).__name__,
)
def test_it_is_the_model_of_the_command(model, flags, bits, command, tmp_path):
    np.save("x.npy", bits := bits[:150])
    rows, files = (
        ({"x": bits, "y": bits}, "x=x.npy y=x.npy")
        if isinstance(model, hm.GatedRBM | hm.Multimodal)
        else (bits, "x.npy")
    )
    command(f"train {files} {flags} --seed 1 -o command")
    model.fit(rows).save("python")
    assert (tmp_path / "python").read_bytes() == (tmp_path / "command").read_bytes()
    expected = command(f"evaluate python {files} --steps 10 --seed 1")
    for again in hm.load("command"), pickle.loads(pickle.dumps(model)):
        assert type(again) is type(model) and again.evaluate(rows, steps=10) == expected
        np.testing.assert_equal(again.parameters_, model.parameters_)
    assert model.parameters_
    if hasattr(model, "transform"):
        assert model.transform(rows).shape == (150, len(model.get_feature_names_out()))
    if hasattr(model, "sample"):
        command("sample python -n 3 --seed 1 -o drawn.npy")
        assert np.allclose(model.sample(3), np.load("drawn.npy"))


def test_parameters_that_are_not_plain_weights_are_the_floats_of_the_file(bits, classes, tmp_path):
    for model in (
        hm.Helmholtz((4, 3), **SHORT).fit(bits),
        hm.Multimodal(3, **SHORT).fit({"x": bits, "y": bits}),
        hm.Classifier(hm.RBM(3, **SHORT), **SHORT).fit(bits, classes),
    ):
        model.save(tmp_path / "model")
        stored = {name: tensor for name, tensor in load_file(tmp_path / "model").items() if tensor.dtype == np.float32}
        assert stored
        np.testing.assert_equal(model.parameters_, stored)


def test_directed_weights_can_be_read_changed_and_imported(bits):
    hm.Helmholtz(3, **SHORT).fit(bits).export("weights.npz")
    arrays = dict(np.load("weights.npz"))
    arrays["down.coupling.0"] *= 2
    np.savez("changed.npz", **arrays)

    def log_p(values, fields):
        return (values * fields - np.logaddexp(0, fields)).sum(-1)

    hidden = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    fields = arrays["down.layer.1"] + hidden @ arrays["down.coupling.0"]
    expected = logsumexp(log_p(hidden, arrays["down.layer.0"]) + log_p(bits[:, None], fields), axis=1)
    np.testing.assert_allclose(hm.import_weights("changed.npz").score_samples(bits), expected, atol=1e-3)
    for change, cause in ({"extra": np.ones((2, 2))}, "ignored"), ({"up.layer.1": np.ones((1, 9))}, "layer 1 has"):
        np.savez("wrong.npz", **arrays | change)
        with pytest.raises(ValueError, match=cause):
            hm.import_weights("wrong.npz")


def test_parameters_are_the_plain_weights(bits, tmp_path):
    model = hm.RBM(3, **SHORT).fit(bits)
    means = 1 / (1 + np.exp(-bits @ model.components_.T - model.intercept_hidden_))
    assert np.allclose(model.transform(bits), means, atol=1e-5)
    model.export(tmp_path / "plain.npz")
    assert np.allclose(
        hm.import_weights(tmp_path / "plain.npz").score_samples(bits), model.score_samples(bits), atol=1e-4
    )


def test_gaussian_hidden_units_make_a_hopfield_model(bits, command):
    np.save("x.npy", bits)
    command("train x.npy --hidden 3 --hidden-units gaussian --epochs 30 -o model")
    command("export model -o plain.npz")
    command("import plain.npz -o imported")
    plain = np.load("plain.npz")

    def log_f(rows):
        # Integrating out a hidden unit with input I and precision g leaves exp(I^2 / 2g), times a constant.
        inputs = rows @ plain["weights"] + plain["hidden_bias"]
        return rows @ plain["visible_bias"] + (inputs**2 / (2 * plain["hidden_precision"])).sum(1)

    expected = log_f(bits) - logsumexp(log_f(np.array(list(itertools.product([0.0, 1.0], repeat=12)))))
    for name in "model", "imported":
        assert command(f"info {name}")["hidden"][0]["units"] == "gaussian"
        command(f"evaluate {name} x.npy --method exact -o scores.npy")
        np.testing.assert_allclose(np.load("scores.npy").ravel(), expected, atol=1e-3)
    # Independent columns score -7.8 nats, and the source of the rows -3.5. The model must gain half of that.
    assert expected.mean() > -5.65


def test_gaussian_layers_are_trained_to_a_finite_z_and_refused_without_one(command):
    random = np.random.default_rng(0)
    np.save("x.npy", random.normal(size=(500, 1)) + 0.01 * random.normal(size=(500, 4)))
    command("train x.npy --hidden 2 --hidden-units gaussian --epochs 200 -o model")
    command("export model -o plain.npz")
    plain = dict(np.load("plain.npz"))
    # Z is finite while the weights, in units of both layers' standard deviations, have a spectral norm below 1.
    # Columns that are nearly copies of each other draw it towards that limit.
    norm = np.linalg.norm(plain["weights"] / np.sqrt(plain["hidden_precision"]), 2)
    assert 0.9 < norm < 1
    command("evaluate model x.npy --steps 10")

    np.savez("large.npz", **plain | {"weights": plain["weights"] * 1.05 / norm})
    command("import large.npz --data x.npy -o large")
    toys.refused("evaluate large x.npy --steps 10", "Z is infinite")
    toys.refused("sample large -o drawn.npy", "Z is infinite")


@pytest.mark.parametrize("family", [hm.DBM, hm.DBN])
def test_a_deep_model_grows_from_a_fitted_rbm(bits, family):
    rbm = hm.RBM(4, epochs=50, random_state=1).fit(bits)
    grown = family((4, 16), epochs=0, random_state=1, **({"pretraining_epochs": 0} if family is hm.DBN else {}))
    grown.fit(bits, init=rbm)
    assert grown.transform(bits, layer=2).shape == (len(bits), 16)
    assert np.allclose(grown.transform(bits, layer=1), rbm.transform(bits), atol=0.05)
    with pytest.raises(ValueError, match="must begin with its 4 units"):
        family((5, 16)).fit(bits, init=rbm)


def test_compare_ranks_and_shows_names_as_text(bits):
    models = {"<i>": hm.Independent().fit(bits), "rbm": hm.RBM(4, epochs=30, random_state=0).fit(bits)}
    result = hm.compare(models, bits)
    assert [each.name for each in result.models] == ["rbm", "<i>"] and not result.models[1].behind.tie
    assert "&lt;i&gt;" in result._repr_html_() and "<td>exact</td>" in models["rbm"].evaluate(bits)._repr_html_()
    assert pickle.loads(pickle.dumps(result)) == result and "rbm" in repr(result)


def test_a_missing_input_is_generated(bits, classes):
    tags = pd.DataFrame({"tags": np.array(["sea", "sky", "sand"])[classes]})
    model = hm.Multimodal(8, epochs=40, random_state=0).fit({"image": bits, "tags": tags})
    assert (model.complete({"image": bits}, top=1) == tags.to_numpy()).mean() > 0.97
    assert {classes[each.row] for each in model.search({"image": bits}, words="sky").queries[0].matches} == {1}


def test_words_find_pictures_by_the_tags_that_they_are_completed_with(bits, classes):
    tags = pd.DataFrame({"tags": np.array(["sea", "sky", "sand"])[classes]})
    model = hm.Multimodal((8, 8), pretraining_epochs=20, epochs=5, random_state=0).fit({"image": bits, "tags": tags})
    pictures = {"image": bits[:40]}
    chances = np.asarray(model.complete(pictures, random_state=0))
    sides = [each - chances.mean(0) for each in (np.eye(3), chances)]
    words, completed = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in sides)
    matches = sorted(model.search(pictures, words="sky", top=40).queries[0].matches, key=lambda each: each.row)
    sky = chances[classes[:40] == 1].mean(0).argmax()
    np.testing.assert_allclose([each.score for each in matches], completed @ words[sky], atol=1e-3)


@pytest.mark.parametrize("family", [hm.Multimodal, hm.DBN])
def test_a_few_tags_have_as_much_say_in_the_fused_code_as_many_features(family):
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 6)) @ random.normal(size=(6, 40)) + random.normal(size=(600, 40))
    tags = np.eye(8)[random.integers(8, size=600)].repeat(3, axis=1)
    model = family((32, 16), pretraining_epochs=100, epochs=5, random_state=0).fit({"image": features, "tags": tags})
    code = model.transform({"image": features, "tags": tags})
    other_picture = model.transform({"image": features[::-1], "tags": tags})
    other_tags = model.transform({"image": features, "tags": tags[::-1]})
    assert 1 / 3 < np.std(code - other_tags) / np.std(code - other_picture) < 3
    np.testing.assert_allclose(model.transform({"image": features[:1], "tags": tags[:1]}), code[:1], atol=1e-6)


def test_a_gated_model_repeats_a_shift(classes):
    x, new = np.random.default_rng(0).random((2, 1500, 9)) < 0.4
    y, wanted = ([np.roll(row, kind - 1) for row, kind in zip(rows, classes, strict=True)] for rows in (x, new))
    model = hm.GatedRBM(random_state=0, monitor=False).fit({"x": x, "y": y})
    assert (model.complete(new, like=(x, y)) == wanted).all(1).mean() > 0.8


def test_pictures_get_their_captions(bits, classes):
    captions = [f"a {['red', 'green', 'blue'][kind]} box" for kind in classes]
    model = hm.Captioner(16, factors=8, epochs=5, random_state=0).fit({"image": bits, "text": captions})
    assert np.mean(np.array(model.complete(bits)) == captions) > 0.97
    assert np.shape(model.complete(bits[:4], draws=2)) == (4, 2)


@pytest.mark.parametrize("names", [["cat", "Dog", "eel"], ["a", "A", "NA"], [10, 2, -1], ["x, y", "x", "y"]])
def test_a_classifier_keeps_any_labels_and_takes_unlabelled_rows(bits, classes, names, command):
    y = np.array(names, object)[classes]
    model = hm.Classifier(hm.RBM(6, epochs=20), epochs=60, random_state=0).fit(
        bits, np.where(np.arange(1500) < 90, y, None)
    )
    assert np.mean(model.predict(bits) == y) > 0.97 and list(model.classes_) == sorted(names)
    model.save("model")
    np.save("x.npy", bits)
    command("predict model x.npy --probabilities chances.npy")
    assert np.allclose(np.load("chances.npy"), model.predict_proba(bits)) and model.evaluate(bits, y).error_rate < 0.03
    assert np.array_equal(hm.load("model").predict_proba(bits), model.predict_proba(bits))


def test_a_classifier_takes_a_column_or_several_labels(table, bits, classes):
    model = hm.Classifier(hm.RBM(8, epochs=60), random_state=0).fit(table, "colour")
    assert model.evaluate(table, "colour").error_rate == 0 and model.predict(table.drop(columns="colour"))[0] == "red"
    several = np.column_stack([classes == 1, classes > 0]).astype(int)
    assert hm.Classifier(hm.RBM(6, epochs=20), epochs=30, random_state=0).fit(bits, several).score(bits, several) > 0.97
