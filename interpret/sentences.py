"""A finding in words. Only the status "explained" says that a model computes something."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from phaselens.interpret.analyses.formula.formula import EXPLAINED, SAME_RANKS, Formula, percent
from phaselens.interpret.estimates import Estimate

if TYPE_CHECKING:
    from phaselens.interpret.explanation import Contrast, Explanation


def listed(words: Iterable[str], last: str = "and") -> str:
    """Words with commas between them, and "and" before the last."""
    each = list(words)
    return f" {last} ".join(filter(None, [", ".join(each[:-1]), *each[-1:]]))


def opening(result: "Explanation") -> str:
    """How well the model does."""
    model, score = result.model_name, f"{result.accuracy.value:.1%} accuracy on held-out samples"
    if result.doubt:
        return f"These data give no evidence of different phases. {result.doubt}"
    if result.verdict.status == "nothing":
        if failed := next(
            (each for contrast in result.contrasts for each in contrast.cautions), None
        ):
            return f"Nothing can be claimed for the {model}. {failed}"
        balanced = result.verdict.balanced_accuracy
        if balanced.value > 0.7:
            return (
                f"There are too few samples to judge the {model}: its {score} could be chance, with"
                f" only {result.counts['test']:,} of them in {result.counts['test_groups']:,}"
                f" groups."
            )
        if not result.too_few_samples:
            return (
                f"The {model} learned nothing: with each phase counted alike, its accuracy on"
                f" held-out samples is {balanced:.1%}, which is not clearly above chance."
            )
    if result.too_few_samples:
        return (
            f"The {model} has too few samples: with {result.counts['train']:,} it reaches {score},"
            " and its learning curve has not reached what the data allow."
            f" {baseline(result)}"
        )
    task = (
        " from ".join(result.phases)
        if len(result.phases) == 2
        else f"{listed(result.phases)} apart"
    )
    return f"The {model} tells {task} with {score}."


def baseline(result: "Explanation") -> str:
    """How well the best single observable does, with no model."""
    ranking = result.verdict.ranking
    scores = ranking["threshold_accuracy"]
    best = ranking.isel(observable=scores.sel(estimate="value").to_numpy().argmax())
    return (
        f"The best threshold on one observable, the {best['words'].item()}, reaches"
        f" {Estimate(*best['threshold_accuracy'].to_numpy()):.1%}."
    )


def of_bases(bases: Mapping[str, "Explanation"]) -> str:
    """Which measurement bases tell the phases apart."""
    ranked = sorted(bases, key=lambda name: -bases[name].test_accuracy)
    useful = [name for name in ranked if bases[name].verdict.status != "nothing"]
    if not useful:
        return f"None of the bases {listed(ranked)} tells the phases apart."
    scores = listed(f"{name} ({bases[name].test_accuracy:.1%} accuracy)" for name in useful)
    blind = [name for name in ranked if name not in useful]
    rest = f", but not in {listed(blind, 'or')}" * bool(blind)
    noun = "bases" if len(useful) > 1 else "basis"
    return f"The phases can be told apart in the {noun} {scores}{rest}."


def _shares(formula: Formula) -> str:
    real = percent(formula.real.value)
    if formula.perturbed is None:
        return f"{real} of the variation of its output within the phases"
    perturbed = percent(formula.perturbed.value)
    if formula.hard:
        return (
            f"{real} of its votes on real samples, and {perturbed} where"
            f" a perturbation flips its vote"
        )
    return (
        f"{real} of the variation of its output within the phases,"
        f" and {perturbed} on perturbed samples"
    )


def claim(contrast: "Contrast") -> Iterator[str]:
    """What the formula is, how far it goes, and what cannot be told from it."""
    formula, status = contrast.formula, contrast.verdict.status
    if formula is None:
        yield f"It is not shown to tell {contrast.negative} from {contrast.positive}."
        return
    leading, several = formula.parts[0].words, len(formula.parts) > 1
    if status == "unexplained":
        yield f"No short formula accounts for it: the best reaches only {_shares(formula)}."
    elif status == "explained":
        what = f"a sum of terms led by {leading}" if several else leading
        yield f"It computes {what}: {formula} accounts for {_shares(formula)}."
    elif formula.perturbed is None:
        yield (
            f"It agrees with {leading}, which accounts for {_shares(formula)}. That was compared on"
            " real samples only, where a correlated observable would agree too. Pass it as a"
            " function to test it."
        )
    else:
        yield f"It partly follows {leading}: {formula} accounts for {_shares(formula)}."
        yield _rest(contrast, formula)
    if status != "unexplained" and formula.ties:
        more = len(formula.ties) - 2
        words = [term.words for term in formula.ties]
        words = [*words[:2], f"{more} more terms"] if more > 1 else words
        yield f"That is a tie with {listed(words)}, which would do as well."
    if status != "unexplained" and formula.inseparable:
        yield (
            f"On the real samples it is in a tie with"
            f" {listed(t.words for t in formula.inseparable)},"
            " so these data cannot say which of them marks the phase."
        )
    if (found := contrast.symmetries) is not None:
        broken = found["symmetry"].to_numpy()[(found["broken"] & found["in_data"]).to_numpy()]
        if len(broken):
            yield f"Unlike the data, it changes under {', and under '.join(broken)}."


def _rest(contrast: "Contrast", formula: Formula) -> str:
    if contrast.remainder and contrast.remainder.is_noise:
        return (
            "The rest is something else, and looks like noise from training:"
            " it changes between refits, and shrinks with more samples."
        )
    way, agreement = min(formula.agreement.items(), key=lambda item: item[1])
    if formula.perturbed and min(formula.real.value, formula.perturbed.value) >= EXPLAINED:
        if agreement < SAME_RANKS and not formula.hard:
            return (
                f"The rest is something else: in the experiment “{way}”,"
                f" the rank correlation of the two is only {math.floor(100 * agreement) / 100:.2f}."
            )
        return (
            "The rest may be something else: there are too few samples"
            " or too many exceptions to say."
        )
    if contrast.remainder and contrast.remainder.shared.low > 0.5:
        return "The rest is something else, and no noise: refits on other groups have it too."
    if contrast.remainder and contrast.remainder.shared.high < 0.5:
        return "The rest is something else, which changes between refits."
    return "The rest is something else."


def cautions(contrast: "Contrast") -> Iterator[str]:
    """Reasons to doubt the claim."""
    formula, verdict = contrast.formula, contrast.verdict
    control = contrast.controls.get("shuffled_labels")
    if control and control.status != "nothing":
        yield (
            f"A control failed: on shuffled labels it scores {control.balanced_accuracy:.1%}, so"
            " the labels reach the test by some other way."
        )
    if formula is None:
        return
    others = [
        abs(c.value)
        for part, c in zip(formula.parts[1:], list(formula.terms.values())[1:], strict=True)
        if part.is_local
    ]
    decides = formula.accuracy.value - 0.5 > 0.8 * (verdict.balanced_accuracy.value - 0.5)
    if (
        formula.parts[0].is_local
        and max(others, default=0) < 0.5
        and (verdict.observables or decides)
    ):
        yield (
            f"It leans on {formula.parts[0].words}, which is a likely leak. Check that this value"
            " does not give the label away."
        )
    if (refits := contrast.refits) and 2 * refits["agree"] <= refits["total"]:
        yield (
            f"Do not rely on this: only {refits['agree']} of {refits['total']} refits on other"
            f" groups agree on the leading term. The others lead to"
            f" {listed(contrast.rivals, 'or')}."
        )
    blank = contrast.controls.get("random_weights")
    if (
        blank
        and verdict.observables
        and blank.best_observable == verdict.best_observable
        and blank.within.high >= verdict.within.low
    ):
        yield (
            "A control failed: the network with random weights follows the same term as well"
            f" ({percent(blank.within.value)}), so training did not have to teach it."
        )
