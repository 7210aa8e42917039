"""Name each defect's type, and synthesise images on the boundary between two types.

Arrays in, frozen records (`records`) out. Bad input raises `UsageError` or `ImageError`.

Learning and typing (`classifier`, `crops`)::

    examples = [Example(crop, "scratch", name), ...]      # synthetic=True for a labelled sample
    examples += label_regions(image, inspection.regions, {"dent": mask}, name=name)
    classifier = TypeClassifier.learn(examples)           # .types, .pairs, .scores (out of bag)
    classifier.evaluate(test_examples)                    # Scores
    classifier.save(path); TypeClassifier.load(path)      # holds the crops that synthesis needs
    classifier.classify(crop)                             # Typing
    classifier.type_regions(image, inspection)                            # TypedInspection

Synthesis, a pair at a time (`pair`, `synthesis`)::

    model = PairModel.fit(classifier, "dent", "scratch")  # or TooFewSamplesError; see .note
    model.save(path); PairModel.load(path)
    model.draw(features)                                  # an image for any feature vector
    synthesize(classifier, model, count=8, seed=0)        # yields Samples; save them as PNG
    strip_frames(classifier, model, count=9)              # Samples from typical A to typical B
    classifier.nearest(sample.typing.features)            # real Examples

The paper's evaluation (`evaluation`)::

    redrawn = redraw_held_out(model)
    summarise_pairs([evaluate_pair(classifier, model, redrawn), ...])

Pictures, as RGB arrays (`sheets`): `draw_samples`, `draw_strip`, `draw_held_out` and
`draw_distances`. Only `sheets` loads matplotlib, and only `TypeClassifier.learn` scikit-learn.
"""
