"""transformers' models of text as bodies, and how to build one again without its checkpoint."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from fitwright.core.errors import FitwrightError
from fitwright.model.tasks.base import Decoding
from fitwright.nets.checkpoints import Checkpoint
from fitwright.nets.pretrained import Wrapped, inert, transformers_quietly
from fitwright.nets.text.tokens import Body, Tokens, mean_of

# What follows "AutoModel" in the name of transformers' class.
Role: TypeAlias = Literal[
    "",
    "ForMaskedLM",
    "ForCausalLM",
    "ForSeq2SeqLM",
    "ForQuestionAnswering",
    "ForSequenceClassification",
]


class Borrowed(Body, Wrapped):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.width = model, model.config.hidden_size
        takes = inspect.signature(model.forward).parameters
        self.has_kinds = (
            "token_type_ids" in takes and getattr(model.config, "type_vocab_size", 0) > 1
        )

    def train(self, mode: bool = True) -> "Borrowed":
        """Dropout stays off: in a few epochs it gains nothing, and on a CPU it is slow."""
        return super().train(False)

    def output(self, tokens: Tokens, **more: Any) -> Any:
        given = {"attention_mask": tokens.mask.long()} | more
        given |= {} if "inputs_embeds" in more else {"input_ids": tokens.ids}
        given |= {"token_type_ids": tokens.kinds} if self.has_kinds else {}
        return self.model(**given)

    def forward(self, tokens: Tokens) -> Tensor:
        return self.output(tokens).last_hidden_state  # type: ignore[no-any-return]

    def features(self, tokens: Tokens) -> Tensor:
        """The last layer is specialised in its old task, so the middle one counts too."""
        states = self.output(tokens, output_hidden_states=True).hidden_states
        return torch.cat([mean_of(states[at], tokens.mask) for at in (len(states) // 2, -1)], 1)

    def scores(self, tokens: Tokens, where: Tensor, **more: Any) -> Tensor:
        """Over the vocabulary, for only those places: the others would double the time."""
        with self._only(where):
            return self.output(tokens, **more).logits.flatten(0, -2).float()  # type: ignore[no-any-return]

    def generated(self, tokens: Tokens, lexicon: Any, decoding: Decoding) -> list[list[int]]:
        """By transformers, with its cache. Settings that came with the checkpoint play no part."""
        drawing = {"temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        with transformers_quietly() as library:
            model = getattr(self.model, "get_base_model", lambda: self.model)()
            model.generation_config = library.GenerationConfig(
                max_new_tokens=decoding.length,
                do_sample=bool(decoding.temperature),
                **(drawing if decoding.temperature else {"num_beams": decoding.beams or 1}),
                eos_token_id=lexicon.end,
                pad_token_id=lexicon.pad,
                decoder_start_token_id=getattr(model.config, "decoder_start_token_id", None),
            )
            written = model.generate(input_ids=tokens.ids, attention_mask=tokens.mask.long())
        return written.tolist()  # type: ignore[no-any-return]

    @contextmanager
    def plain_attention(self) -> Iterator[None]:
        """The fused kernels keep their weights to themselves."""
        models = [
            each for each in self.model.modules() if hasattr(type(each), "set_attn_implementation")
        ]
        usual = self.model.config._attn_implementation
        for model in models:
            model.set_attn_implementation("eager")
        yield
        for model in models:
            model.set_attn_implementation(usual)

    @property
    def blocks(self) -> nn.ModuleList:
        count = self.model.config.num_hidden_layers
        lists = (each for each in self.model.modules() if isinstance(each, nn.ModuleList))
        if (found := next((each for each in lists if len(each) == count), None)) is None:
            raise FitwrightError("This backbone has no plain list of layers. Try --method lora.")
        return found

    @contextmanager
    def _only(self, where: Tensor) -> Iterator[None]:
        last = self.model.get_output_embeddings()
        with last.register_forward_pre_hook(lambda _, inputs: inputs[0][where][None]):
            yield


def loaded(checkpoint: Checkpoint, role: Role) -> tuple[Borrowed, Any]:
    """With its tokenizer."""
    source, settings = checkpoint.source
    settings |= {"trust_remote_code": False}
    try:
        with transformers_quietly() as library:
            config = library.AutoConfig.from_pretrained(source, **settings)
            if type(config) not in getattr(library, f"AutoModel{role}")._model_mapping or (
                config.is_encoder_decoder and not role
            ):
                raise FitwrightError(f"The checkpoint {checkpoint.name} is not made for this task.")
            model = getattr(library, f"AutoModel{role}").from_pretrained(
                source, dtype=torch.float32, **settings
            )
            if model.main_input_name != "input_ids":
                raise FitwrightError(f"The checkpoint {checkpoint.name} is not made for text.")
            return Borrowed(model).eval(), library.AutoTokenizer.from_pretrained(source, **settings)
    except FitwrightError:
        raise
    except Exception as error:  # a download or another library's loader can fail in any way
        raise checkpoint.unreachable(error) from error


def rebuilt(config: dict[str, Any], role: Role) -> Borrowed:
    """Without weights. Only classes that transformers registers are built."""
    with transformers_quietly() as library, torch.device("meta"):
        described = library.AutoConfig.for_model(**inert(config))
        kind = getattr(library, f"AutoModel{role}")
        return Borrowed(kind.from_config(described, trust_remote_code=False, dtype=torch.float32))
