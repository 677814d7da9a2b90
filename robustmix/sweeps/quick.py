"""Playing a quick sweep, and recording which of its results count."""

from collections import defaultdict

from robustmix import parallel
from robustmix.results import parts, store
from robustmix.results.parts import Cell, Chosen
from robustmix.sweeps.conditions import CLEAN
from robustmix.sweeps.pacing import playing_order
from robustmix.sweeps.player import Player
from robustmix.sweeps.staircase import Staircase, Tallies, climb


def play_quickly(player: Player) -> Chosen:
    """Returns the utterances to report in each of the plan's conditions."""
    plan, order = player.plan, playing_order(player.plan.utterances)

    def play(cells: Chosen) -> bool:
        only, turn = defaultdict[str, set[Cell]](set), dict[str, float]()
        for cell, names in cells.items():
            for index, name in enumerate(names):
                only[name].add(cell)
                # Should time run out, every level has then come about equally far.
                turn[name] = min(turn.get(name, 1), index / len(names))
        return player.play(sorted((u for u in order if u.id in turn), key=lambda u: turn[u.id]), only)

    def tallies() -> list[Tallies]:
        with store.opened(player.folder) as stored:
            return [stored.tallies(model) for model in player.models]

    def others() -> list[Chosen]:
        with store.opened(player.folder) as stored:
            return [cells for model, cells in parts.chosen(stored).items() if model not in player.models]

    stairs = [Staircase(CLEAN.name, CLEAN.facts, [CLEAN.level], order, player.void)]
    stairs += [
        Staircase(name, curve.facts, curve.levels, order, player.void) for name, curve in plan.curves.items()
    ]
    chosen = climb(stairs, play, lambda: parallel.from_leader(tallies))
    # A model that comes later hears what the earlier ones did too, so that it is paired with them.
    theirs = parallel.from_leader(others)
    both = {
        cell: list(dict.fromkeys(name for choice in (chosen, *theirs) for name in choice.get(cell, ())))
        for cell in chosen
    }
    return both if play(both) else chosen


def record(player: Player, results: store.Store, chosen: Chosen) -> None:
    """`chosen` replaces the models' earlier choices in the plan's conditions, where they have not heard it all."""
    planned, before = {condition.cell for condition in player.plan.conditions}, parts.chosen(results)
    for model in player.models:
        partial = set().union(*(player.missing(model, utterance) for utterance in player.plan.utterances))
        kept = {cell: names for cell, names in before.get(model, {}).items() if cell not in planned}
        parts.put_chosen(results, model, kept | {cell: chosen[cell] for cell in chosen if cell in partial})
