"""Runs that differ only in their seed, taken as one model."""

from collections import defaultdict

from robustmix.results.analysis import Analysis
from robustmix.results.loading import Results

_ALIKE = ("recipe", "scoring", "precision", "decoding")


def seeds_pooled(results: Results, runs: Analysis) -> Analysis:
    """`runs`, with each group's runs joined if they were measured alike.

    A curve whose levels came from different seeds would show the seeds, so such runs stay apart.
    """
    members = defaultdict(list)
    for name, facts in results.models.items():
        members[facts.get("group", name)].append(name)
    groups = {name: name for name in results.models}
    for group, names in members.items():
        kinds = {(*(repr(results.models[n].get(key)) for key in _ALIKE), *runs.cells(n)) for n in names}
        if len(kinds) == 1 and (group in names or group not in results.models):
            groups |= dict.fromkeys(names, group)
    if len(set(groups.values())) == len(groups):
        return runs
    models = {groups[name]: facts for name, facts in results.models.items()}
    return Analysis(results.counts.assign(model=results.counts.model.map(groups)), models, results.conditions)
