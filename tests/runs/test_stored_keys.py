"""Keys that hash a dataclass's text must survive renames, or stored work would be done again.

The expected values were computed before the classes had their present names.
"""

from earmark.audio.specs import SPECS
from earmark.runs.comparison_plan import ComparisonInputs, ComparisonPlan
from earmark.runs.evaluation_plan import Exclusions
from earmark.runs.selection import content_key
from earmark.studies.design import Condition
from earmark.studies.query_truth import KnownAnswer, SimulatedRaters
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

DATASET = Version("dataset", "d", 1)


def test_the_clips_of_a_run_keep_their_key():
    names = "c", "i", "local", None, None, "train", "g", ("dog",), "ready", None
    clip = ResolvedClip(*names, 1.0, 3.0, "sha", "path", 60, 0, None)
    assert content_key([clip], SPECS["walnet"]) == "c50597726afdc88fd928"


def test_a_comparison_keeps_its_id_and_key():
    inputs = ComparisonInputs((Version("run", "a", 1), Version("run", "b", 2)), DATASET)
    plan = ComparisonPlan(inputs, {}, {}, ["k"], [], ["dog"], Exclusions(1, 2, 3), {}, {}, False)
    assert (plan.id, plan.key) == ("15a4693de359986c35fb", "5c4f1459c7b204fd800a")


def test_simulated_votes_keep_their_key():
    answers = [
        KnownAnswer("it's", 0.5, 2.0, "Dog", True),
        KnownAnswer("b", 0.0, 1.0, "rain", False),
    ]
    assert SimulatedRaters("s", answers, 0.1, 7).key == "a26101d36bd3401deaa0"


def test_a_studys_conditions_keep_their_key():
    assert key_of([Condition("r10", DATASET, rate=10.0)]) == "23ae016dabe7c8c42f80"
