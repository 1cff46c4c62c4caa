"""A study's settings, validated, from keywords, flags or a TOML file."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from graft.edits import DEFAULT_GRAFTS, Component, Edit, Place, component_of
from graft.errors import GraftError, suggest
from graft.messages import DEFAULT_PROMPT, FEEDBACK
from graft.records import BASELINES, PER_PROBLEM, REWRITES
from graft.study.layers import parse_layer
from graft.study.roles import Role, Setting

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NULLS = 19  # the fewest random directions with which p can reach 0.05
_DTYPE_ALIASES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}
_LOADING, _SETS, _FILES = "probe check twins predict export", "problems twins predict", "problems twins predict import"
_NAMED = Field(min_length=1)
FIXED, COMPARED, SOURCE, STORED, UNSTORED = Role.FIXED, Role.COMPARED, Role.SOURCE, Role.STORED, Role.UNSTORED
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]


class Study(BaseModel):
    """What to run. Each field is a flag of `graft run` and a key of a study file.

    On an existing run, a field that was not given takes the run's stored value.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Where a new field's default is not the old behaviour, `store.folder` lists what older runs behaved by.
    # fmt: off
    model: Annotated[str, _NAMED,
        Setting("Model", STORED, "A hub name or a folder.", also="probe twins import export",
                path=True)] = DEFAULT_MODEL
    preset: Annotated[Literal["paper"] | None,
        Setting("Model", STORED, "The source paper's protocol; other settings override it.", also="import",
                metavar="paper")] = None
    revision: Annotated[str | None,
        Setting("Model", STORED, "Its branch, tag or commit on the hub.", also="probe check twins export")] = None
    trust_remote_code: Annotated[bool, Setting("Model", UNSTORED, "Let it run code of its own.", also=_LOADING)] = False
    data: Annotated[str, _NAMED,
        Setting("Problems", SOURCE, "A file, a hub set, gsm8k, math, math500 or mmlu-pro.", path=True)] = "builtin"
    split: Annotated[str | None,
        Setting("Problems", SOURCE, "The data set's split.", "test, or the only one", _SETS)] = None
    config: Annotated[str | None, Setting("Problems", SOURCE, "The hub data set's config.", also=_SETS)] = None
    encoding: Annotated[str | None,
        Setting("Problems", SOURCE, "The code page of a text file that is not Unicode, such as cp1252.", "Unicode",
                _FILES + " grade")] = None
    question_column: Annotated[str | None,
        Setting("Problems", SOURCE, "Holds the question.", "detected", _FILES)] = None
    gold_column: Annotated[str | None, Setting("Problems", SOURCE, "Holds the gold answer.", "detected", _FILES)] = None
    id_column: Annotated[str | None, Setting("Problems", SOURCE, "Holds the problem's id.", "detected", _FILES)] = None
    options_column: Annotated[str | None,
        Setting("Problems", SOURCE, "Holds a list of options.", "detected", _FILES)] = None
    gold_is: Annotated[Literal["text", "from-0", "from-1"] | None,
        Setting("Problems", SOURCE, "Whether a number beside options is an option's text, or its position.",
                "the one reading that fits", _FILES + " grade", metavar="text|from-0|from-1")] = None
    limit: Annotated[Count | None,
        Setting("Problems", STORED, "Take a seeded sample.", "all; 12 on builtin", "problems twins check")] = None
    balance: Annotated[str | None, _NAMED,
        Setting("Problems", STORED, "Take the limit evenly from this column's values; auto finds a subject.",
                also="problems", metavar="COLUMN|auto|none")] = None
    out: Annotated[str | None,
        Setting("Running", UNSTORED, "The run folder; an existing one resumes.", "in runs/")] = None
    k: Annotated[Count, Setting("Arms", COMPARED, "Samples that define the stratum.", also="import")] = 6
    grafts: Annotated[tuple[str, ...],
        Setting("Arms", COMPARED,
                "Vectors, or none; avg*0.5 blends, and add:avg*2, ablate:avg and clamp:avg*2 steer.")] = DEFAULT_GRAFTS
    layer: Annotated[tuple[int | float | str, ...] | None, _NAMED,
        Setting("Arms", COMPARED, "A block from 0, a fraction of depth such as 0.75, a span such as 10..19 for one "
                "arm, all for an arm a block, or a list.",
                "a fitted vector's block, or else 26; 72% of depth under 28 blocks", "check export")] = None
    at: Annotated[tuple[str, ...], _NAMED,
        Setting("Arms", COMPARED, "Places to graft: last, prompt:I, prompt:I..J, step:N, token:TEXT or every.",
                also="check export")] = ("last",)
    component: Annotated[tuple[Component, ...], _NAMED,
        Setting("Arms", COMPARED, "Outputs to graft: block, attn, mlp or head:N.",
                also="check export")] = ("block",)
    graft_samples: Annotated[Whole, Field(le=1000),
        Setting("Arms", STORED, "Samples under each graft, each paired with the resample that has its seed.")] = 0
    nulls: Annotated[Literal["per-problem"] | int,
        Setting("Arms", STORED, "Fixed random directions beside each steering vector; a claim needs 19.",
                metavar="N")] = NULLS
    strength: Annotated[float | None, Setting("Arms", UNSTORED, "Blend every graft this far, as *0.5 does one.")] = None
    vectors: Annotated[tuple[str, ...],
        Setting("Arms", UNSTORED, "Your vectors: a .py, .safetensors, .gguf, .npy or .pt file, or FILE:ROW for one "
                "row of a matrix or an SAE.", also="probe export", metavar="FILE", path=True, repeated=True)] = ()
    probes: Annotated[Whole | None,
        Setting("Arms", STORED, "Stratum problems to probe in full, or 0.", "a small sample")] = None
    controls: Annotated[tuple[str, ...],
        Setting("Arms", STORED, "Other kinds of retry: resample, branch, fork, hot, or none.")] = ("resample", "branch")
    depth: Annotated[Whole, Field(le=100_000),
        Setting("Arms", STORED, "Fresh samples of each stratum problem, for the rarity test.")] = 0
    hints: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...],
        Setting("Arms", STORED, "Shares of the worked solution to put in the prompt, such as 0.25,0.5.")] = ()
    turns: Annotated[Whole, Field(le=100),
        Setting("Arms", STORED, "Further tries in one conversation, each after being told that it is wrong.")] = 0
    scope: Annotated[Literal["stratum", "all"],
        Setting("Arms", STORED, "Graft the stratum, or all problems.")] = "stratum"
    audit: Annotated[Count | None,
        Setting("Arms",
                STORED, "Give this many stratum problems every arm; stop the rest at a first right chain.")] = None
    sequential: Annotated[bool,
        Setting("Arms", STORED, "Stop sampling a problem at its first right sample, but for a seeded tenth.")] = False
    max_new_tokens: Annotated[Count | None,
        Setting("Decoding", COMPARED, "The most tokens that one reply may have.",
                "4096, or 32768 for a model that thinks", "check twins import")] = None
    end_loops: Annotated[bool, Setting("Decoding", FIXED, "End a chain early once it is going round in a loop.")] = True
    stop: Annotated[tuple[str, ...] | None,
        Setting("Decoding", FIXED, "Text that ends a reply, and is no part of it.", "a new question, after an answer",
                also="import", metavar="TEXT", repeated=True)] = None
    temperature: Annotated[float, Field(gt=0), Setting("Decoding", FIXED, "For samples.", also="import")] = 0.7
    top_p: Annotated[float, Field(gt=0, le=1), Setting("Decoding", FIXED, "For samples.", also="import")] = 0.9
    top_k: Annotated[Count | None, Setting("Decoding", FIXED, "For samples; 0 for none.")] = None
    repetition_penalty: Annotated[float, Field(gt=0),
        Setting("Decoding", FIXED, "For every arm, as in transformers.")] = 1.0
    presence_penalty: Annotated[float, Setting("Decoding", FIXED, "For samples.")] = 0.0
    thinking_budget: Annotated[Count | None,
        Setting("Decoding", FIXED, "Close a think block after this many tokens.")] = None
    seed: Annotated[int, Setting("Decoding", FIXED, "Seeds every random choice.", also="problems twins")] = 0
    twins: Annotated[str | None, _NAMED,
        Setting("Twins", COMPARED, "Also solve rewrites that keep the answer.", metavar="builtin|FILE|none",
                path=True)] = None
    rewrites: Annotated[tuple[str, ...], _NAMED,
        Setting("Twins", COMPARED, "A list of built-in ones.")] = (*REWRITES, *BASELINES)
    twin_count: Annotated[Count,
        Setting("Twins", COMPARED, "Twins per problem, besides the two baselines.", also="twins")] = 9
    twin_scope: Annotated[Literal["all", "solvable"],
        Setting("Twins", STORED, "Twins of all problems, or solvable ones.")] = "all"
    twin_samples: Annotated[Whole, Setting("Twins", STORED, "Samples of each twin and of its original.")] = 0
    twin_grafts: Annotated[bool,
        Setting("Twins", STORED, "Give twins k samples, and grafts where those all miss.")] = False
    fragile_above: Annotated[float, Field(ge=0, lt=1),
        Setting("Twins", COMPARED, "The CCD above which a problem is fragile.", also="import")] = 0.0
    prompt: Annotated[str,
        Setting("Prompt", FIXED, "The user message; only {question} is special in it.",
                "asks for steps and a box")] = DEFAULT_PROMPT
    system: Annotated[str | None, Setting("Prompt", FIXED, "A system message.")] = None
    prefill: Annotated[str | None, _NAMED,
        Setting("Prompt", FIXED, "The first words of every reply, from which the model goes on.",
                metavar="TEXT")] = None
    feedback: Annotated[str, _NAMED,
        Setting("Prompt", FIXED, "What --turns says after a wrong reply.", "says so, and asks again",
                only_with="turns")] = FEEDBACK
    template_args: Annotated[dict[str, JsonValue], Setting("Prompt", FIXED, "For the chat template.")] = {}
    strict: Annotated[bool, Setting("Grading", COMPARED, "Accept only explicit answers.", also="grade import")] = False
    checker: Annotated[str | None, _NAMED,
        Setting("Grading", UNSTORED, "Grade with your own function.", also="probe predict grade import export",
                metavar="FILE[:FUNCTION]", path=True)] = None
    budget: Annotated[Count | None,
        Setting("Running", UNSTORED, "Stop once this call has generated this many.", metavar="TOKENS")] = None
    hours: Annotated[float | None, Field(gt=0),
        Setting("Running", UNSTORED, "Stop once this call has run this long.", metavar="H")] = None
    batch_size: Annotated[Count | None,
        Setting("Running", UNSTORED, "Chains decoded at once.", "256 on a CPU, 1024 on CUDA, else 64", "probe")] = None
    device: Annotated[str, Setting("Running", UNSTORED, "auto, cpu, cuda, cuda:N or mps.", also=_LOADING)] = "auto"
    dtype: Annotated[Literal["auto", "float32", "bfloat16", "float16"],
        Setting("Model", FIXED, "auto, float32, bfloat16 or float16.", "float32 on a CPU, else bfloat16",
                "check twins")] = "auto"
    kernels: Annotated[Literal["auto", "torch", "triton"],
        Setting("Running", UNSTORED, "auto, torch or triton.", "triton on CUDA, if they pass their check",
                _LOADING)] = "auto"
    device_map: Annotated[Literal["auto", "balanced", "balanced_low_0", "sequential"] | None,
        Setting("Running", UNSTORED, "auto or balanced: spread one model over several cards.",
                also="probe check export")] = None
    workers: Annotated[Count | None, Setting("Running", UNSTORED, "Models to run at once, through Ray.")] = None
    ray_address: Annotated[str | None, _NAMED,
        Setting("Running", UNSTORED, "Join this Ray cluster: HOST:PORT, or auto.")] = None
    shard: Annotated[str | None,
        Setting("Running", UNSTORED, "Run one of N parts, as in a Slurm array.", metavar="I/N")] = None
    endpoint: Annotated[str | None, Field(repr=False),
        Setting("Endpoint", UNSTORED, "An OpenAI-compatible server that has the model.", also="twins",
                metavar="URL")] = None
    sample_endpoint: Annotated[str | None, Field(repr=False),
        Setting("Endpoint", UNSTORED, "A server of the same model that draws the samples; the weights do the rest.",
                metavar="URL")] = None
    concurrency: Annotated[Count | None,
        Setting("Endpoint", UNSTORED, "Requests at once.", "8; up to 256 for --sample-endpoint", "twins")] = None
    retries: Annotated[Whole, Setting("Endpoint", UNSTORED, "Retries of each request.")] = 5
    request_timeout: Annotated[float, Field(gt=0),
        Setting("Endpoint", UNSTORED, "Seconds for which a server may send nothing.")] = 600.0
    request_args: Annotated[dict[str, JsonValue],
        Setting("Endpoint", FIXED, "Added to each request; null leaves a field out.")] = {}
    # fmt: on

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise GraftError(_explain(error)) from None

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file. A relative path is looked for beside the file first."""
        path = Path(path)
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise GraftError(f"Cannot read the study file {path}: {error.strerror}. Check the path.") from error
        except ValueError as error:
            raise GraftError(f"{path} is not a TOML study file: {error}. For problems, use --data.") from error
        settings = {key.replace("-", "_"): value for key, value in table.items()}
        for name, setting in cls.declared().items():
            if setting.path and name in settings:
                settings[name] = _beside(path.parent, settings[name])
        try:
            return cls(**settings)
        except GraftError as error:
            raise GraftError(f"{path}: {error}") from None

    @classmethod
    def declared(cls) -> dict[str, Setting]:
        fields = cls.model_fields.items()
        return {name: next(item for item in field.metadata if isinstance(item, Setting)) for name, field in fields}

    @classmethod
    def named(cls, *roles: Role) -> list[str]:
        return [name for name, setting in cls.declared().items() if setting.role in roles]

    @classmethod
    def for_command(cls, command: str, settings: Mapping[str, Any]) -> Self:
        """From the keywords of a command that takes only some settings. None means "not given"."""
        taken = [name for name, setting in cls.declared().items() if setting.goes_with(command)]
        if extra := [name for name in settings if name not in taken]:
            raise GraftError(f"{extra[0]} cannot be set here. {suggest(extra[0], taken)}")
        return cls(**{name: value for name, value in settings.items() if value is not None})

    @classmethod
    def default_in_words(cls, name: str) -> str:
        default = cls.declared()[name].default or cls.model_fields[name].default
        return "" if default in (None, (), {}) or default is False else ",".join(map(str, _items(default, split=False)))

    def stored(self) -> dict[str, Any]:
        """As a run folder holds it."""
        return self.model_dump(mode="json", exclude=set(self.named(UNSTORED)))

    def replace(self, **settings: Any) -> Self:
        """A copy with `settings` changed."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **settings})

    @field_validator("model", "data", "out", "twins", "checker", mode="before")
    @classmethod
    def _path(cls, value: Any) -> Any:
        return fspath(value) if isinstance(value, PathLike) else value

    @field_validator("vectors", mode="before")
    @classmethod
    def _paths(cls, value: Any) -> Any:
        return [cls._path(item) for item in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("stop", mode="before")
    @classmethod
    def _stop_texts(cls, value: Any) -> Any:
        """An empty text stands for none, so that a flag can say that no text ends a reply."""
        texts = [value] if isinstance(value, str) else value
        return [text for text in texts if text != ""] if isinstance(texts, list | tuple) else texts

    @field_validator("preset", "balance", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if value == "none" else value

    @field_validator("top_k", mode="before")
    @classmethod
    def _zero(cls, value: Any) -> Any:
        return None if value == 0 else value

    @field_validator("dtype", mode="before")
    @classmethod
    def _dtype(cls, value: Any) -> str:
        name = str(value).removeprefix("torch.")
        return _DTYPE_ALIASES.get(name, name)

    @field_validator("layer", mode="before")
    @classmethod
    def _layers(cls, value: Any) -> Any:
        try:
            return value if value is None else [parse_layer(item) for item in _items(value)]
        except (ValueError, TypeError):
            raise ValueError(
                "give a block such as 26, a fraction of depth such as 0.75, a span such as 10..19, all, or a list"
            ) from None

    @field_validator("nulls", mode="before")
    @classmethod
    def _nulls(cls, value: Any) -> Any:
        if value != PER_PROBLEM and not (re.fullmatch(r"\d{1,4}", str(value)) and int(value) <= 1000):
            raise ValueError("give a number of random directions, from 0 to 1000")
        return value

    @field_validator("grafts", "controls", "rewrites", "hints", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return list(dict.fromkeys(str(item) for item in _items(value) if item != "none"))

    @field_validator("hints")
    @classmethod
    def _hints(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(dict.fromkeys(value))

    @field_validator("grafts")
    @classmethod
    def _grafts(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(Edit.parse(graft).graft for graft in value))

    @field_validator("at", mode="before")
    @classmethod
    def _places(cls, value: Any) -> Any:
        names = Place.split(value) if isinstance(value, str) else _items(value)
        return list(dict.fromkeys(Place.parse(str(name)).name for name in names))

    @field_validator("component", mode="before")
    @classmethod
    def _components(cls, value: Any) -> Any:
        return list(dict.fromkeys(component_of(str(item)) for item in _items(value)))

    @field_validator("rewrites")
    @classmethod
    def _rewrites(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in value if name not in (*REWRITES, *BASELINES)]:
            raise ValueError(
                f"{unknown[0]} is not built in. {suggest(unknown[0], (*REWRITES, *BASELINES))} "
                "Twins that a model writes come from `graft twins`, through --twins FILE"
            )
        return value

    @field_validator("endpoint", "sample_endpoint")
    @classmethod
    def _endpoint(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(
            r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", value
        ):
            raise ValueError("write http://HOST:PORT/v1, with no query or password; a key goes in GRAFT_API_KEY")
        return value

    @field_validator("shard")
    @classmethod
    def _shard(cls, value: str | None) -> str | None:
        match = re.fullmatch(r"(\d+)/([1-9]\d*)", value or "0/1")
        if not match or int(match[1]) > int(match[2]):
            raise ValueError("write i/n, with i from 0 to n - 1 or from 1 to n")
        return value

    @field_validator("prompt")
    @classmethod
    def _prompt(cls, value: str) -> str:
        if "{question}" not in value:
            raise ValueError("it must hold {question}, where each problem goes")
        return value


def model_name(name: str) -> str:
    """A folder's full path, so that the run resumes from anywhere."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else name


def _beside(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, item) for item in value]
    found = isinstance(value, str) and value and (folder / re.sub(r":\w+$", "", value)).exists()
    return str(folder / value) if found else value


def _items(value: Any, split: bool = True) -> list[Any]:
    if isinstance(value, str) and split:
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"Unknown setting {name!r}. {suggest(name, Study.model_fields)}"
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    value = "" if name.endswith("endpoint") else f" {reprlib.repr(first['input'])}"  # a URL may hold a secret
    return f"Bad {name}{value}: {cause[0].lower()}{cause[1:]}."
