"""The English words that tell a reworded problem from another problem. All are in lower case."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# One token for each way of writing a thing.
SPELLINGS = {
    **dict.fromkeys(("×", "·", "\\times", "\\cdot"), "*"),
    **dict.fromkeys(("÷", "⁄", "\\div"), "/"),
    **dict.fromkeys(("\\dfrac", "\\tfrac"), "\\frac"),
    **dict.fromkeys(("≤", "\\leq"), "\\le"),
    **dict.fromkeys(("≥", "\\geq"), "\\ge"),
    **dict.fromkeys(("≠", "\\neq"), "\\ne"),
    **dict.fromkeys(("\\ldots", "\\cdots"), "\\dots"),
    **{"π": "\\pi", "√": "\\sqrt", "percent": "%", "plus": "+", "minus": "-", "negative": "-", "cannot": "not"},
}

# These count as numbers do: a problem that has one is never a duplicate of a problem that lacks it.
QUANTITIES = _words("""
    half halves halved twice thrice double doubles doubled triple triples tripled quadruple quadrupled dozen dozens
    hundred thousand million billion trillion quarter quarters third thirds fourth fourths fifth fifths sixth seventh
    eighth ninth tenth tenths eleventh twelfth hundredth thousandth squared cubed not never except
""") | frozenset("零一二两三四五六七八九十百千万亿半")

# The words that open a question.
ASKING = _words("how what which who find compute calculate determine evaluate simplify")

FILLER = (ASKING - {"who", "simplify"}) | _words("""
    a an the this that these those there it its he she they him her them his hers their i we you your me us my our
    is are was were be been being am do does did has have had will would can could should shall may might must let
    of to in on at by for with from as into and so then if but also just now currently given suppose assume
    consider here supposing assuming
    many much number amount value total altogether overall all money please tell get got each every per
""")

# Words of which the rest of a sentence is made, if it only says how to work or where to put the answer.
INSTRUCTING = _words("""
    solve solving solution answer answers final question questions problem problems following below above math maths
    mathematical step steps think thinking reason reasoning carefully show explain put place give provide output write
    \\boxed boxed box within inside after end last line response reply form format own remember without quotes where
    options option choices choice choose multiple letter correct helpful assistant expert task instruction here tags
    @ sure work out make clearly only user system
""")

# A sentence with one of these may hold numbers and still be no part of the problem that it stands beside.
TO_THE_SOLVER = re.compile(
    r"\b(?:you are an?|your (?:response|reply|reasoning|solution|working|work|task)|final answer|step by step"
    r"|boxed|tokens|(?:at most|under|within|more than|up to|maximum of) \d+ (?:words|steps|sentences|lines)"
    r"|you (?:have|get) \d+ (?:attempts?|tries|minutes)|(?:following|this) (?:\S+ ){0,3}(?:problem|question)"
    r"|answer with)\b|^(?:step|rule|task|problem|question|exercise) \d+$"
)

# Each line is one meaning. To put one in the place of another changes a problem, however alike the rest is.
_RELATIONS = """
    more greater larger bigger higher longer taller older faster heavier farther
    less fewer smaller lower shorter younger slower lighter
    most greatest largest biggest highest longest maximum max
    least fewest smallest lowest shortest minimum min
    left remaining remain remains remainder leftover
    sum add adds added adding
    difference subtract subtracts subtracted
    product multiply multiplies multiplied times
    quotient divide divides divided
    increase increases increased gain gains gained rises
    decrease decreases decreased lose loses lost falls
    buy buys bought purchase purchases purchased
    sell sells sold
    before earlier ago initially originally
    after later
    average mean
    true correct
    false incorrect
"""
_SINGLE = "median mode area perimeter volume radius diameter circumference odd even prime positive first last"
_UNITS = """
    second minute hour day week month year cent inch yard mile meter centimeter kilometer gram kilogram pound ounce
    liter gallon degree radian cm km kg mm mg ml
"""
UNITS = {unit + ending: unit for unit in _UNITS.split() for ending in ("", "s", "es")} | {
    "feet": "foot",
    "foot": "foot",
}
MEANINGS = {
    **{word: line.split()[0] for line in _RELATIONS.strip().splitlines() for word in line.split()},
    **{word: word for word in _SINGLE.split()},
    **UNITS,
}
