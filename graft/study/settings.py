"""Every setting is declared here, once: its type, its role, its help and its default."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue

from graft.edits import DEFAULT_GRAFTS, Component
from graft.messages import DEFAULT_PROMPT, FEEDBACK
from graft.records import BASELINES, REWRITES
from graft.study.roles import Role, Setting

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NULLS = 19  # the fewest random directions with which p can reach 0.05

FIXED = Role.FIXED
COMPARED = Role.COMPARED
SOURCE = Role.SOURCE
STORED = Role.STORED
UNSTORED = Role.UNSTORED

# These are the commands, besides `run`, that load a model, that read a data set, and that read a file of problems.
_LOADING = "probe check twins predict export"
_READING_SETS = "problems twins predict"
_READING_FILES = "problems twins predict import"

_NOT_EMPTY = Field(min_length=1)
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]


class Settings(BaseModel):
    """These are the fields of `Study`, which parses and checks their values.

    Where a new field's default is not the old behaviour, `store.header` says what older runs behaved by.
    """

    # Model

    model: Annotated[
        str,
        _NOT_EMPTY,
        Setting(
            "Model",
            STORED,
            "Use this model, which is a name on the Hugging Face hub or a local folder.",
            also="probe twins import export",
            metavar="NAME",
            path=True,
        ),
    ] = DEFAULT_MODEL
    preset: Annotated[
        Literal["paper"] | None,
        Setting(
            "Model",
            STORED,
            "Give paper to follow the protocol of the paper that introduced grafts. Any other setting that you give "
            "overrides it.",
            also="import",
            metavar="paper",
        ),
    ] = None
    revision: Annotated[
        str | None,
        Setting(
            "Model",
            STORED,
            "Load this branch, tag or commit of the model from the hub.",
            also="probe check twins export",
            metavar="NAME",
        ),
    ] = None
    trust_remote_code: Annotated[
        bool, Setting("Model", UNSTORED, "Let the model run the Python code that comes with it.", also=_LOADING)
    ] = False
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        Setting(
            "Model",
            FIXED,
            "Load the weights as float32, bfloat16 or float16.",
            default="float32 on a CPU, or else bfloat16",
            also="check twins",
            metavar="TYPE",
        ),
    ] = "auto"

    # Problems

    data: Annotated[
        str,
        _NOT_EMPTY,
        Setting(
            "Problems",
            SOURCE,
            "Read the problems from this file or hub data set. The short names are gsm8k, math, math500, mmlu-pro "
            "and builtin.",
            metavar="DATA",
            path=True,
        ),
    ] = "builtin"
    split: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Read this split of the data set.",
            default="test, or the only one",
            also=_READING_SETS,
            metavar="NAME",
        ),
    ] = None
    config: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Read this configuration of a hub data set that has several.",
            also=_READING_SETS,
            metavar="NAME",
        ),
    ] = None
    encoding: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Read a text file that is not Unicode in this encoding, such as cp1252.",
            default="Unicode",
            also=f"{_READING_FILES} grade",
            metavar="NAME",
        ),
    ] = None
    question_column: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Take each question from this column.",
            default="detected",
            also=_READING_FILES,
            metavar="COLUMN",
        ),
    ] = None
    gold_column: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Take each problem's right answer, its gold, from this column.",
            default="detected",
            also=_READING_FILES,
            metavar="COLUMN",
        ),
    ] = None
    id_column: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Take each problem's id from this column.",
            default="detected",
            also=_READING_FILES,
            metavar="COLUMN",
        ),
    ] = None
    options_column: Annotated[
        str | None,
        Setting(
            "Problems",
            SOURCE,
            "Take the list of a multiple-choice problem's options from this column.",
            default="detected",
            also=_READING_FILES,
            metavar="COLUMN",
        ),
    ] = None
    gold_is: Annotated[
        Literal["text", "from-0", "from-1"] | None,
        Setting(
            "Problems",
            SOURCE,
            "Say what a gold means when it is a number beside options. Give text if it is an option's text, and "
            "from-0 or from-1 if it is an option's position.",
            default="the one reading that fits",
            also=f"{_READING_FILES} grade",
            metavar="text|from-0|from-1",
        ),
    ] = None
    limit: Annotated[
        Count | None,
        Setting(
            "Problems",
            STORED,
            "Use only this many problems, chosen by the seed. A larger limit contains a smaller one.",
            default="all, or 12 of builtin",
            also="problems twins check",
        ),
    ] = None
    balance: Annotated[
        str | None,
        _NOT_EMPTY,
        Setting(
            "Problems",
            STORED,
            "Share the limit evenly among the values of this column. With auto, graft looks for a column of "
            "subjects, and none turns this off.",
            also="problems",
            metavar="COLUMN|auto|none",
        ),
    ] = None

    # Arms

    k: Annotated[
        Count,
        Setting(
            "Arms",
            COMPARED,
            "Draw this many samples of each problem. The problems that they all miss are the stratum, which is tried "
            "again in other ways.",
            also="import",
        ),
    ] = 6
    grafts: Annotated[
        tuple[str, ...],
        Setting(
            "Arms",
            COMPARED,
            "Replace a hidden state with each of these vectors in turn, or with none. NAME*0.5 goes halfway, and "
            "add:NAME*2, ablate:NAME and clamp:NAME*2 steer instead.",
            metavar="LIST",
        ),
    ] = DEFAULT_GRAFTS
    layer: Annotated[
        tuple[int | float | str, ...] | None,
        _NOT_EMPTY,
        Setting(
            "Arms",
            COMPARED,
            "Graft at each of these blocks. Give a number from 0, a fraction of the depth such as 0.75, a span such "
            "as 10..19 that one arm edits together, or all for one arm a block.",
            default="a fitted vector's block, or else 26; 72% of the depth under 28 blocks",
            also="check export",
            metavar="LIST",
        ),
    ] = None
    at: Annotated[
        tuple[str, ...],
        _NOT_EMPTY,
        Setting(
            "Arms",
            COMPARED,
            "Graft at each of these places: last (the prompt's last token), prompt:I, prompt:I..J, step:N, "
            "token:TEXT or every.",
            also="check export",
            metavar="LIST",
        ),
    ] = ("last",)
    component: Annotated[
        tuple[Component, ...],
        _NOT_EMPTY,
        Setting(
            "Arms",
            COMPARED,
            "Graft the output of each of these parts: block, attn, mlp or head:N.",
            also="check export",
            metavar="LIST",
        ),
    ] = ("block",)
    graft_samples: Annotated[
        Whole,
        Field(le=1000),
        Setting(
            "Arms",
            STORED,
            "Also draw this many samples under each graft. Each is compared with the plain sample that has its seed.",
        ),
    ] = 0
    nulls: Annotated[
        Literal["per-problem"] | int,
        Setting(
            "Arms",
            STORED,
            "Try this many random directions beside each steering vector, to show what chance does. A claim of an "
            "effect needs at least 19.",
            metavar="N",
        ),
    ] = NULLS
    strength: Annotated[
        float | None,
        Setting(
            "Arms",
            UNSTORED,
            "Move each grafted state only this share of the way to its vector, as NAME*0.5 does for one graft.",
        ),
    ] = None
    vectors: Annotated[
        tuple[str, ...],
        Setting(
            "Arms",
            UNSTORED,
            "Load your own vectors from this .py, .safetensors, .gguf, .npy or .pt file. FILE:ROW takes one row of a "
            "matrix or of a sparse autoencoder.",
            also="probe export",
            metavar="FILE",
            path=True,
            repeated=True,
        ),
    ] = ()
    probes: Annotated[
        Whole | None,
        Setting(
            "Arms",
            STORED,
            "Measure what the grafts change inside the model on this many stratum problems. Give 0 for none.",
            default="a small sample",
        ),
    ] = None
    controls: Annotated[
        tuple[str, ...],
        Setting(
            "Arms",
            STORED,
            "Compare the grafts with these other ways to try again: resample (more samples), branch (another first "
            "token), fork (another token where greedy was unsure), hot (hotter samples) or none.",
            metavar="LIST",
        ),
    ] = ("resample", "branch")
    depth: Annotated[
        Whole,
        Field(le=100_000),
        Setting(
            "Arms",
            STORED,
            "Draw this many further samples of each stratum problem, to measure how rare a right one is.",
        ),
    ] = 0
    hints: Annotated[
        tuple[Annotated[float, Field(gt=0, le=1)], ...],
        Setting(
            "Arms",
            STORED,
            "Also try each stratum problem with these shares of its worked solution in the prompt, such as 0.25,0.5.",
            metavar="LIST",
        ),
    ] = ()
    turns: Annotated[
        Whole,
        Field(le=100),
        Setting(
            "Arms",
            STORED,
            "Tell the model that its reply is wrong, and let it try again in the same conversation, up to this many "
            "times.",
        ),
    ] = 0
    scope: Annotated[
        Literal["stratum", "all"],
        Setting(
            "Arms", STORED, "Choose whether only the stratum is grafted, or all problems are.", metavar="stratum|all"
        ),
    ] = "stratum"
    audit: Annotated[
        Count | None,
        Setting(
            "Arms",
            STORED,
            "Give every arm to only this many stratum problems, from which the rates are measured. Each other "
            "problem stops at its first right chain.",
        ),
    ] = None
    sequential: Annotated[
        bool,
        Setting(
            "Arms",
            STORED,
            "Save time by ending a problem's samples at the first right one. A seeded tenth of the problems still "
            "get them all.",
        ),
    ] = False

    # Decoding

    max_new_tokens: Annotated[
        Count | None,
        Setting(
            "Decoding",
            COMPARED,
            "Cut a reply off after this many tokens.",
            default="4096, or 32768 for a model that thinks",
            also="check twins import",
        ),
    ] = None
    end_loops: Annotated[bool, Setting("Decoding", FIXED, "End a reply early once it keeps repeating itself.")] = True
    stop: Annotated[
        tuple[str, ...] | None,
        Setting(
            "Decoding",
            FIXED,
            "End a reply where this text appears, and leave the text out.",
            default="a new question, after an answer",
            also="import",
            metavar="TEXT",
            repeated=True,
        ),
    ] = None
    temperature: Annotated[
        float,
        Field(gt=0),
        Setting(
            "Decoding", FIXED, "Draw samples at this temperature. A higher one makes them more varied.", also="import"
        ),
    ] = 0.7
    top_p: Annotated[
        float,
        Field(gt=0, le=1),
        Setting(
            "Decoding",
            FIXED,
            "Sample only from the likeliest tokens whose probabilities add up to this.",
            also="import",
        ),
    ] = 0.9
    top_k: Annotated[
        Count | None,
        Setting("Decoding", FIXED, "Sample only from this many of the likeliest tokens. Give 0 for no such limit."),
    ] = None
    repetition_penalty: Annotated[
        float,
        Field(gt=0),
        Setting(
            "Decoding",
            FIXED,
            "Penalise tokens that the prompt or the reply already holds by this factor, as transformers does. It "
            "acts on greedy decoding too, and 1 turns it off.",
        ),
    ] = 1.0
    presence_penalty: Annotated[
        float,
        Setting(
            "Decoding", FIXED, "When sampling, subtract this from the logit of each token that the reply already holds."
        ),
    ] = 0.0
    thinking_budget: Annotated[
        Count | None,
        Setting("Decoding", FIXED, "Make a model that is still thinking after this many tokens stop and answer."),
    ] = None
    seed: Annotated[
        int, Setting("Decoding", FIXED, "Make every random choice from this seed.", also="problems twins")
    ] = 0

    # Twins

    twins: Annotated[
        str | None,
        _NOT_EMPTY,
        Setting(
            "Twins",
            COMPARED,
            "Also solve twins, which are rewrites of each problem that keep its answer. Give builtin, a file of "
            "twins, or none.",
            metavar="builtin|FILE|none",
            path=True,
        ),
    ] = None
    rewrites: Annotated[
        tuple[str, ...],
        _NOT_EMPTY,
        Setting(
            "Twins",
            COMPARED,
            "Make the built-in twins with these rewrites: rename, reorder, inject, typos, distractor and neutral.",
            default="all six",
            metavar="LIST",
        ),
    ] = (*REWRITES, *BASELINES)
    twin_count: Annotated[
        Count,
        Setting(
            "Twins",
            COMPARED,
            "Make this many twins of each problem, besides its two baselines, distractor and neutral.",
            also="twins",
        ),
    ] = 9
    twin_scope: Annotated[
        Literal["all", "solvable"],
        Setting(
            "Twins",
            STORED,
            "Choose whether all problems get twins, or only the solvable ones, which greedy decoding gets right.",
            metavar="all|solvable",
        ),
    ] = "all"
    twin_samples: Annotated[
        Whole,
        Setting(
            "Twins", STORED, "Draw this many samples of each twin and of its original, to compare their accuracies."
        ),
    ] = 0
    twin_grafts: Annotated[
        bool, Setting("Twins", STORED, "Give each twin k samples too, and graft it if they all miss.")
    ] = False
    fragile_above: Annotated[
        float,
        Field(ge=0, lt=1),
        Setting(
            "Twins", COMPARED, "Call a solved problem fragile if more than this share of its twins fail.", also="import"
        ),
    ] = 0.0

    # Prompt

    prompt: Annotated[
        str,
        Setting(
            "Prompt",
            FIXED,
            "Send this as the user's message, with each problem in place of {question}. No other braces are special.",
            default="asks for steps and a boxed answer",
            metavar="TEXT",
        ),
    ] = DEFAULT_PROMPT
    system: Annotated[
        str | None, Setting("Prompt", FIXED, "Open each conversation with this system message.", metavar="TEXT")
    ] = None
    prefill: Annotated[
        str | None,
        _NOT_EMPTY,
        Setting("Prompt", FIXED, "Begin every reply with this text, from which the model goes on.", metavar="TEXT"),
    ] = None
    feedback: Annotated[
        str,
        _NOT_EMPTY,
        Setting(
            "Prompt",
            FIXED,
            "With --turns, say this to the model after a wrong reply.",
            default="says that it is wrong, and asks again",
            metavar="TEXT",
            only_with="turns",
        ),
    ] = FEEDBACK
    template_args: Annotated[
        dict[str, JsonValue],
        Setting("Prompt", FIXED, "Pass this value to the model's chat template, as in enable_thinking=false."),
    ] = {}

    # Grading

    strict: Annotated[
        bool,
        Setting(
            "Grading",
            COMPARED,
            "Accept only an answer that is boxed or announced, and never guess one from the last sentence.",
            also="grade import",
        ),
    ] = False
    checker: Annotated[
        str | None,
        _NOT_EMPTY,
        Setting(
            "Grading",
            UNSTORED,
            "Grade each reply with your own function from this Python file. FILE:FUNCTION names the function.",
            also="probe predict grade import export",
            metavar="FILE[:FUNCTION]",
            path=True,
        ),
    ] = None

    # Running

    out: Annotated[
        str | None,
        Setting(
            "Running",
            UNSTORED,
            "Keep the run in this folder. If it holds a run already, that run is resumed.",
            default="a folder in runs/",
            metavar="RUN",
        ),
    ] = None
    budget: Annotated[
        Count | None,
        Setting(
            "Running",
            UNSTORED,
            "Stop once this call has generated this many tokens. A later call can go on.",
            metavar="TOKENS",
        ),
    ] = None
    hours: Annotated[
        float | None,
        Field(gt=0),
        Setting(
            "Running", UNSTORED, "Stop once this call has run for this many hours. A later call can go on.", metavar="H"
        ),
    ] = None
    batch_size: Annotated[
        Count | None,
        Setting(
            "Running",
            UNSTORED,
            "Decode at most this many chains at once.",
            default="256 on a CPU, 1024 on CUDA, or else 64",
            also="probe",
        ),
    ] = None
    device: Annotated[
        str,
        Setting(
            "Running",
            UNSTORED,
            "Run the model on this device: auto, cpu, cuda, cuda:N or mps.",
            also=_LOADING,
            metavar="DEVICE",
        ),
    ] = "auto"
    kernels: Annotated[
        Literal["auto", "torch", "triton"],
        Setting(
            "Running",
            UNSTORED,
            "Choose whether the engine computes with torch or with triton.",
            default="triton on CUDA, if its kernels pass their check",
            also=_LOADING,
            metavar="auto|torch|triton",
        ),
    ] = "auto"
    device_map: Annotated[
        Literal["auto", "balanced", "balanced_low_0", "sequential"] | None,
        Setting(
            "Running",
            UNSTORED,
            "Spread one model over several GPUs with this device map of transformers, such as auto or balanced.",
            also="probe check export",
            metavar="MAP",
        ),
    ] = None
    workers: Annotated[
        Count | None, Setting("Running", UNSTORED, "Run this many copies of the model at once, through Ray.")
    ] = None
    ray_address: Annotated[
        str | None,
        _NOT_EMPTY,
        Setting(
            "Running",
            UNSTORED,
            "Join the Ray cluster at this HOST:PORT, or give auto to find a running one.",
            metavar="HOST:PORT",
        ),
    ] = None
    shard: Annotated[
        str | None,
        Setting(
            "Running", UNSTORED, "Run only part I of N, written I/N, as one task of a Slurm array does.", metavar="I/N"
        ),
    ] = None

    # Endpoint

    endpoint: Annotated[
        str | None,
        Field(repr=False),
        Setting(
            "Endpoint",
            UNSTORED,
            "Ask the OpenAI-compatible server at this URL, and load no weights. Grafts need the weights, so none can "
            "run.",
            also="twins",
            metavar="URL",
        ),
    ] = None
    sample_endpoint: Annotated[
        str | None,
        Field(repr=False),
        Setting(
            "Endpoint",
            UNSTORED,
            "Draw the samples from a server of the same model at this URL. Greedy decoding and the grafts still use "
            "the weights.",
            metavar="URL",
        ),
    ] = None
    concurrency: Annotated[
        Count | None,
        Setting(
            "Endpoint",
            UNSTORED,
            "Send the server at most this many requests at once.",
            default="8, or up to 256 for --sample-endpoint",
            also="twins",
        ),
    ] = None
    retries: Annotated[Whole, Setting("Endpoint", UNSTORED, "Send a failed request again up to this many times.")] = 5
    request_timeout: Annotated[
        float,
        Field(gt=0),
        Setting(
            "Endpoint",
            UNSTORED,
            "Give up on a request once the server has sent nothing for this many seconds.",
            metavar="SECONDS",
        ),
    ] = 600.0
    request_args: Annotated[
        dict[str, JsonValue],
        Setting(
            "Endpoint",
            FIXED,
            "Add this field to every request, as in reasoning_effort=low. The value null leaves a field out.",
        ),
    ] = {}
