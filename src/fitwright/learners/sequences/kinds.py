"""Building a stored skill again. Only these classes can come out of a file."""

from fitwright.learners.sequences.answering import Extractor
from fitwright.learners.sequences.language import LanguageModel
from fitwright.learners.sequences.masking import MaskedModel
from fitwright.learners.sequences.naming import Namer, SentenceVectors
from fitwright.learners.sequences.parallel import ParallelTranslator
from fitwright.learners.sequences.remembering import Rememberer
from fitwright.learners.sequences.retelling import Reteller
from fitwright.learners.sequences.skill import Skill
from fitwright.learners.sequences.stored import StoredSkill
from fitwright.learners.sequences.tagging import Tagger
from fitwright.learners.sequences.translator import Translator
from fitwright.learners.text.bodies import refilled

_SKILLS: tuple[type[Skill], ...] = (
    Tagger,
    Extractor,
    Rememberer,
    Translator,
    ParallelTranslator,
    Reteller,
    LanguageModel,
    MaskedModel,
    Namer,
    SentenceVectors,
)


def restored(stored: StoredSkill) -> Skill:
    def build() -> Skill:
        kind = {each.kind: each for each in _SKILLS}[stored.kind]
        return kind(stored.blueprint, kind.body_of(stored.blueprint), **stored.parts)

    return refilled(build, stored.blueprint, stored.weights)
