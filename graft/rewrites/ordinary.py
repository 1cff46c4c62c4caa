"""The only words that may be misspelt: no number, name, negation, unit, comparative, quantifier or maths term."""

_WORDS = """
able about already also animal animals answer apple apples arrange arranged asked asks assume assuming bake baked baker
bakery bakes baking balloon balloons balls banana bananas baseball basket basketball beach because bicycle bike bird
birds birthday book books bought bread breakfast bridge bring brings brother brothers brought brownies build building
builds business butter buying buys cake cakes calculate called came camp candies candles candy cards carries carrots
carry cars catch caught certain charge charged charges cheese chicken chickens child children chocolate choose chooses
chosen church class classes classroom clean cleaned cleaning clothes coffee collect collected collecting collects
college come comes company complete completed compute computer concert consider contain contains cook cooked cookie
cookies cooking cost costs could country cousin crackers crayons cream cupcakes currently customer customers daughter
decide decided decides deliver delivered delivers determine different dinner doctor does dogs donuts drank draw dress
drink drinks drive driver drives driving drove during earn earned earning earns eaten eating eats eggs employee
employees enjoy enter evaluate express factory family farm farmer father favorite feed feeds fence fill filled fills
find finds finish finished finishes fish flour flower flowers following food football found friend friends fruit game
games garden gave gets getting gift give given gives giving goes going grandma grew groceries grocery grow growing grows
guests have having help helped helping helps herself himself hire hired hires hold holds holiday home homework horse
horses hospital hotel house houses initially insurance invited jacket join joined juice keep keeps kids kitchen know
knows learn lemonade library like likes live lives local look looking loves lunch machine made magazine make makes
making marble marbles market milk money mother movie movies muffins music need needed needs neighbor neighborhood
noticed offer offered offers office open oranges ordered organize organized originally owns paid paint painted painting
paper parents park party paying pays peaches pencil pencils people person phone pick picked picking picks picture
pictures pizza pizzas plan planning plans plant planted plants play played player players playing plays pool potatoes
practice prepare preparing present price problems produce produces project puppies purchase purchased purchases puts
puzzle rabbits read reading reads realized receive received receives recipe rent restaurant ride rides river road room
roses running runs salad sandwich sandwiches save saved saves saving school sell selling sells send serve shelf shelves
shirt shirts shoes shop shopping should shown simplify sister sisters snack soccer soda sold solve song songs special
spend spending spends spent stamps start started starting starts station stay sticker stickers store story strawberries
street student students sugar summer supplies suppose swim take takes taking teach teacher teachers team television
their there these they think this those through throw ticket tickets tomatoes took town toys train travel traveled
traveling travels tree trees tries trip truck trying used uses using usually vacation vegetables video visit visited
visiting visitors visits wait waiting walk walked walking walks want wanted wants wash watch watched watches watching
water wear wedding went what when where which while whose will window winter with work worked worker workers working
works would write writes written wrote
"""
ORDINARY = frozenset(_WORDS.split())

# Slips of those words that are other words, or read as one.
_REAL = """
brid comme coost fluor fram framer paly panit persent prak shrit shrits slove strat strats stroy tarin tere teres three
tires travelled travelling twon whree
"""
REAL = frozenset(_REAL.split())
