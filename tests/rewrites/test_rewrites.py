import re

import pytest

from graft.records import Problem
from graft.rewrites import BASELINES, DISTRACTOR, REWRITES, make_twins
from graft.rewrites.names import GENDER
from graft.rewrites.passage import Passage


def texts(rewrite, question, gold="1", **fields):
    twins = make_twins(Problem("p", question, gold, **fields), 40, rewrites=[rewrite]).twins
    assert twins
    return [twin.question for twin in twins]


def reason(rewrite, question, gold="1", **fields):
    return make_twins(Problem("p", question, gold, **fields), rewrites=[rewrite]).declined.get(rewrite)


def test_sentences():
    sentences = [
        "Dr. J. Okoye pays $2.50 at 9 a.m. Monday.",
        'He says "Stop. Now" (twice. Really).',
        "Let $x = 2.$",
        "Why?",
    ]
    passage = Passage(Problem("p", " ".join(sentences), "1"))
    assert [passage.text[sentence.start : sentence.end] for sentence in passage.sentences] == sentences


@pytest.mark.parametrize(
    "question",
    [
        "Anna hat 3 Äpfel. Peter hat 4 Äpfel. Was ist die Summe?",
        "Maria tiene 3 manzanas y compra 4. ¿Cuántas tiene?",
        "小明有3个苹果, Tom 有4个。the 总数是多少?",
        "$1 + 1$",
        "",
    ],
)
def test_other_languages_are_declined(question):
    dealt = make_twins(Problem("p", question, "7"))
    assert (dealt.twins, dealt.declined) == ([], dict.fromkeys([*REWRITES, *BASELINES], "not English prose"))


def test_questions_about_their_wording_are_declined():
    spelling = "Alice writes 2 cards and signs 3. How many vowels does she write?"
    assert reason("rename", spelling) == reason("typos", spelling) == "the wording may matter"
    counting = "Alice has 2 cats. Brian has 3 cats. How many words are in this problem?"
    assert set(make_twins(Problem("p", counting, "15")).declined.values()) == {"the wording may matter"}


def test_names_keep_their_gender_and_possessive():
    for text in texts(
        "rename", "Alice has 3 of James' 8 pens, and he has the rest. How many does Alice's friend have?"
    ):
        she, he = re.fullmatch(r"(\w+) has 3 of (\w+)'s 8 pens, and he .* does \1's friend have\?", text).groups()
        assert (GENDER[she], GENDER[he]) == ("female", "male")
        assert not {she, he} & {"Alice", "James"}


def test_a_name_of_either_gender_follows_its_pronouns():
    assert {GENDER[text.split()[0]] for text in texts("rename", "Sam has 3 hats and she buys 2. What then?")} == {
        "female"
    }


@pytest.mark.parametrize(
    "question", ["Mark has 3 pens in May and Penny has 4. What is the sum?", "What is the sum of 3 and 4?"]
)
def test_nothing_to_rename(question):
    assert reason("rename", question) == "no known name or variable"


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("Alice has 3 pens and the teacher has 2. Who has more?", "Alice"),
        ("Alice has 3 pens and gets 2. How many does alice have?", "5"),
        ("Melanie has 3 pens. Melaine gets 2. How many are there?", "5"),
        ("Robert has 3 pens. Bob gets 2. How many does he have?", "5"),
        ("Alice has 3 pens and gets 2. How many does Fiona have?", "5"),
        ("Lake Louise is 3 km by 2 km. What is its area?", "6"),
        ("Paul Revere rode 3 miles and then 2. How far did he ride?", "5"),
        ("Use Simon's method on 3 and 2. What is the result?", "5"),
        ("How many wives did Henry have?", "6"),
        ("Alice has 3 pens and gets 2. What is her count?\n| Alice | 3 |", "5"),
        (r"Expand $(x + 1)(x + 2)$.", "x^2+3x+2"),
        (r"Find x if $x + 1 = 2x$.", "1"),
        (r"What is the slope of the line $y + x = 2x - y$?", "1/2"),
        (r"Compute $e^{i\pi} + i e - i e$.", "-1"),
        (r"Solve $x + y = 3$ and $x - y = 1$.", "(2,1)"),
        (r"An $n$-gon has $n + 3$ diagonals. Find $n$.", "6"),
        (r"Find $x$ if $2x = 4$. [asy]label(x);[/asy]", "2"),
        (r"Find $x$ if $2x = \text{the x above}$.", "2"),
        (r"What is $5 m + 3 m$?", "8"),
        (r"Find the modulus of $z$ if $z = (1+j)(3-j)$ and $z$ is not w.", "z"),
        (r"Evaluate $(1+w)(1+w^2)$.", "1"),
        (r"What is $u(3) + u(-2)$ if $u(0) = 1$?", "1"),
        (r"What is $b_2$ if $b_1 = 4$ in the series of $4\sin 1 + \sin 2$?", "1"),
        (r"A man and a woman have ages $a_m = 40$ and $a_w = 31$. How old is the woman?", "31"),
        (r"Tickets obey $a + c = 9$ and $2a + c = 14$. How many adults and children came in all?", "9"),
        (r"Find the force if $m = 2$ and $m a = 6$ and $a = 3$.", "6"),
    ],
)
def test_names_that_may_carry_meaning(question, gold):
    assert reason("rename", question, gold) == "names or variables may carry meaning"


def test_a_name_in_the_options_or_the_prompt_stays():
    question = "Alice has 3 pens and gets 2. What does she have?"
    assert reason("rename", question, "A", options=("5 of Alice's", "6"))
    assert reason("rename", question, prompt=f"Alice never counts red pens. {question}")
    assert not reason("rename", question, "A", options=("5", "6"))


def test_variables_are_renamed_outside_commands():
    for text in texts("rename", r"Find $x$ if $\max(x, 2) = \exp(0) + 2x + f(x)$ and $f(x) = 0$."):
        assert re.fullmatch(r"Find \$([^x])\$ if \$\\max\(\1, 2\) = \\exp\(0\) \+ 2\1 \+ f\(\1\)\$ and .*", text)


def test_reorder_swaps_free_premises():
    assert sorted(texts("reorder", "A pen costs $2.50.  A cup costs $4. What do 3 pens and 2 cups cost?")) == [
        "A cup costs $4.  A pen costs $2.50. What do 3 pens and 2 cups cost?",
        "What do 3 pens and 2 cups cost? A pen costs $2.50.  A cup costs $4.",
    ]
    assert reason("reorder", "A pen costs $2. What do 3 of those cost?") == "fewer than two premises"


@pytest.mark.parametrize(
    "question",
    [
        "Alice has 3 pens. How many pens does she have?",
        "Alice has 9 pens. Alice loses 4 pens. How many pens does Alice have?",
        "Alice has 9 pens. If Alice buys 2 more, how many pens will Alice own?",
        "Alice has 9 pens. Then how many pens are missing from a dozen?",
        "He has 9 pens. How many pens does Brian need for a dozen?",
        "A shelf has 3 mugs. A tray has 6 mugs. What is the ratio between the mugs?",
        "A red jar has 1 bead. A tan jar has 3 beads. Following the trend, how many beads has a blue jar?",
        "A zoo has 9 cats in three pens. A pen has 2 lions. The second pen has 3 pumas. How many cats are elsewhere?",
    ],
)
def test_a_question_that_would_not_read_first_stays_last(question):
    assert reason("reorder", question)


@pytest.mark.parametrize(
    "question",
    [
        "Alice has 3 pens. She has 4 cups. How many pens does Alice have?",
        "Alice has 9 pens. Alice loses 4 pens. How many pens does Alice have?",
        "There are 9 birds in a tree. There are 4 birds in a tree later. How many birds flew off?",
        "A box has 9 pens. The box has 4 cups. How many pens does a box have?",
        "Alice has 9 pens. Fiona has 4. How many pens does Fiona have?",
        "Alice has 9 pens. Four pens are red. How many pens does Alice have?",
        "Alice has 2 bags. A bag holds 3 pens. Fiona has 4 bags. A bag holds 5 pens. How many pens does Alice have?",
        "Alice has 9 pens. Fiona has 4 pens. How many pens does she have?",
        "Alice has 9 pens. Fiona has 4 pens. How many pens does the latter have?",
        "Alice ate half of a pie. Fiona ate a third of a pie. How much pie did Fiona eat?",
        "A jar holds $n$ pens. A box holds $2n$ pens. How many pens does a box hold?",
    ],
)
def test_premises_that_depend_on_their_order(question):
    told = question[: question.index(" How")]
    assert all(told in twin.question for twin in make_twins(Problem("p", question, "1"), rewrites=["reorder"]).twins)


def added(question, text):
    start = next(at for at, (a, b) in enumerate(zip(question, text, strict=False)) if a != b)
    return text[start : start + len(text) - len(question)]


@pytest.mark.parametrize("rewrite", ["inject", DISTRACTOR])
def test_a_newcomer_takes_no_pronoun_and_joins_no_group(rewrite):
    def genders(question):
        words = re.findall(r"\w+", " ".join(texts(rewrite, question)))
        return {GENDER[word] for word in words if word in GENDER and word not in question}

    assert genders("Brian has 3 pens. He buys 2 pens. How many pens does he have?") <= {"female"}
    assert not genders("Brian has 3 pens. Alice has 2 pens. How many pens do they have?")
    assert not genders("Brian brings 3 guests. How many people came to the party?")


def test_a_sentence_never_parts_a_reference_from_its_antecedent():
    question = "Brian has 13 pens. Brian loses 2. It is Monday. How many are left?"
    assert all(text.endswith(question) for text in texts("inject", question))
    assert reason("inject", "It has 3 legs and loses 1. How many are left?") == "no safe place for a sentence"


def test_an_injected_fact_shares_the_objects_and_no_number():
    question = "Brian has 13 postcards and 14 helmets. How many postcards does Brian have?"
    for text in texts("inject", question, "15"):
        assert re.search(r"\b(?!1[345])\d+ (postcards|helmets)", added(question, text)) and text.count("Brian") == 2
    assert all(
        "cups of flour" in text[:80] for text in texts("inject", "A cake takes 3 cups of flour. What do I need?")
    )
    assert reason("inject", "Alice has 8 pups, 3 with spots. What share of all the pups have spots?")
    assert reason("inject", "A box has 3 pens. A bag has 2 pens. How many pens are there?").startswith("a newcomer's")
    topics = "What is the number of the shoe, the channel, the gate, the road and the page?"
    assert reason(DISTRACTOR, topics) == "no unrelated topic"


def test_typos_touch_ordinary_words_only():
    question = (
        'Baker never bought more than three pounds of "sweet apples" at www.apples.example. What would each cost?'
    )
    changed = {word for text in texts("typos", question) for word in question.split() if word not in text.split()}
    assert changed == {"bought", "What", "would", "cost?"}
    assert reason("typos", "How many primes are less than 30?") == "no ordinary word"
    assert reason("typos", "What does this print?\nwhile work < 3:\n  work += 1") == "the wording may matter"


def test_a_word_of_the_options_is_not_misspelt():
    assert all(
        "apples" in text for text in texts("typos", "Which would cost more than apples do?", options=("apples", "no"))
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("$v_m$", "$v_l$"),
        ("$v_{M}$", "$v_{L}$"),
        (r"$v_{\text{m}}$", r"$v_{\mathrm{Le}}$"),
        ("v_m", "v_l"),
        ("vM", "vL"),
        ("vₘ", "vₗ"),
        ("m", "l"),
        ("$m$", "$l$"),
        ("`m`", "`l`"),
    ],
)
def test_a_name_whose_initial_labels_a_symbol_stays(first, second):
    question = f"Mia and Leo walk with speeds {first} = 3 and {second} = 5. How far does Leo walk in 2 hours?"
    assert reason("rename", question, "10") == "names or variables may carry meaning"


def test_a_variable_that_is_a_names_initial_stays():
    question = "Mia and Nora have $m$ and $n$ pens, where $m + n = 10$ and $m - n = 2$. How many does Nora have?"
    assert reason("rename", question, "4") == "names or variables may carry meaning"


def test_a_new_name_takes_no_symbols_letter():
    for text in texts("rename", "Alice walks at speeds $v_m=3$ and $v_l=5$. What is the sum of her speeds?", "8"):
        assert text[0] not in "MLV"
