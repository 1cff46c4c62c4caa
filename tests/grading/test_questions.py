"""Each row is `question | gold | finished response`, and ¶ a line break. The labels are model-labelled."""

import pytest

from graft.grading import grade

RIGHT = r"""
What is 41 + 26? | 67 | 41 + 26 is 67.
What is 41 + 26? | 67 | 41 + 26 is a sum that equals 67.
What is 41 + 26? | 67 | The answer is 41 + 26, which is 67.
What is 41 + 26? | 67 | So $\boxed{41 + 26} = 67$.
What is 41 + 26? | 67 | \boxed{41 + 26 = 67}
What is 41 + 0? | 41 | \boxed{41}
What is 3 divided by 4? | 0.75 | \boxed{\frac34}
Which is larger, 2^10 or 10^3? | 1024 | \boxed{2^{10}}
Which is larger, $2^{10}$ or $10^3$? | 2^{10} | \boxed{2^{10}}
Simplify $\sqrt{7}$ if you can. | \sqrt7 | \boxed{\sqrt{7}}
Simplify $-(a-b)$. | b-a | \boxed{-a+b}
Factor $x^2-9$. | (x-3)(x+3) | \boxed{(x+3)(x-3)}
Al ate 1/2 of a pie. What part is left? | 0.5 | \boxed{1/2}
Al ate 2/4 of a pie. What part is left? | 1/2 | \boxed{2/4}
A square has side $\sqrt{2}$. Find the side of its mirror image. | 2^{1/2} | \boxed{\sqrt2}
A 2 x 3 grid has cells. How many subsets has one of its rows? | 8 | \boxed{2^3}
Compute $2^5 \cdot 2^5$. | 1024 | \boxed{2^{10}}
Write 3/4 as a decimal. | 0.75 | \boxed{0.75}
What is 6 x 7?¶(A) 36¶(B) 42¶(C) 48 | B | The answer is 42.
What is 6 x 7? A. 36 B. 48 C. 42. Give a letter. | C | \boxed{42}
What is 6 x 7? a ) 36 , b ) 42 , c ) 48 | b | The answer is 42.
What is $6 \cdot 7$? $\textbf{(A)}\ 36 \qquad \textbf{(B)}\ 48 \qquad \textbf{(C)}\ 42$ | C | \boxed{42}
What is $6 \cdot 7$?¶$\text{(A) } 36\quad \text{(B) } 42\quad \text{(C) } 48$ | 42 | \boxed{\text{B}}
What is 6 x 7?¶A: 36¶B: 42¶Reply with (A) or (B). | (B) | \boxed{42}
What is 6 x 7?¶- A) 36¶- B) 42¶- C) 48 | A | \boxed{36}
What is 6 x 7?¶A) 36¶B) 42¶C) 48 | 42 | The answer is B.
What is 6 x 7?¶A) 36¶B) 42¶C) 48 | 42 | 6 x 7 = 42.
What is 6 x 7?¶A) 36¶B) 42¶C) 48 | B) 42 | Answer: B
Which is a tree?¶(A) oak¶(B) elm¶(C) both (A) and (B)¶(D) rye | A | The answer is oak.
Which is a tree?¶(A) oak¶(B) elm¶(C) both (A) and (B)¶(D) rye | D | The answer is rye.
Which holds?¶A. (a) 1, (b) 2¶B. (a) 3, (b) 4¶C. 5 | C | \boxed{5}
Which are even?¶A. 2¶B. 3¶C. 4 | AC | The answer is C and A.
1 + 1? A) 2 B) 3 C) 5 D) 7¶Answer: A¶¶1 + 2? A) 3 B) 4 | A | \boxed{3}
Which is even? A) 1/2 B) $\sqrt{8}$ C) 3 | B | \boxed{2\sqrt2}
Sort 9, 4, 6 from least to greatest. | 4, 6, 9 | \boxed{[4, 6, 9]}
Sort 9, 4, 6. | 4, 6, 9 | The answer is 4, 6 and 9.
List the roots in increasing order. | \frac12, \sqrt2 | \boxed{0.5, 2^{1/2}}
List the roots, in any order. | 4, 6 | \boxed{6, 4}
In order to win, find all roots. | 4, 6 | \boxed{6, 4}
The sides of a box are in increasing order. Find all possible heights. | 4, 6 | \boxed{6, 4}
Find all ordered pairs (a, b). | (1,2), (3,4) | \boxed{(3,4), (1,2)}
Find x and y, respectively. | x=1, y=2 | \boxed{y=2, x=1}
Rank the runners A, B and C. | CAB | The order is C, A, B.
Rank the runners A, B and C. | C, A, B | \boxed{CAB}
Is the argument valid or invalid? | valid | The answer is invalid. No wait, the answer is valid.
? | unknown | The answer is unknown.
? | sealed | The answer is sealed. The answer is correct.
? | tnkr | The answer is "tnkr".
? | tnkr | Joined, that gives 'tnkr'.
? | tnkr | tnkr
? | tnkr | Answer: **TNKR**
? | tnkr | The answer is t n k r.
? | tnkr | \boxed{t n k r}
? | tnkr | {"answer": "tnkr"}
? | yy | The answer is yy.
? | a1b2 | The answer is a1b2.
? | Łódź | The answer is Łódź.
? | New Delhi | The answer is New Delhi, the capital.
? | Bay of Bengal | The answer is the Bay of Bengal.
? | Bay of Bengal | The answer is Bay of Bengal, because it is east.
? | xy | \boxed{y \cdot x}
? | 2ab | \boxed{2ba}
? | ) } ] | \boxed{) } ]}
? | > } | \boxed{> }}
? | } ) | \boxed{\} )}
? | ] | \boxed{]}
? | < | \boxed{<}
? | ] ) > | Answer: `])>`
? | ] ) | {"answer": "] )"}
? | [[1,2],[3,4]] | {"answer": [[1, 2], [3, 4]]}
? | 2, 7 | {"answer": [7, 2]}
? | (2, 7) | {"answer": [2, 7]}
? | 7 | {"answer": [7]}
? | (1) Al lies (2) Bo lies | <answer>¶(1) Al lies,¶(2) Bo lies.¶</answer>
? | 3 green | The answer is 3 green marbles.
? | 3 green | The answer is 3.
? | 3 boxes | So there are 3 boxes left in the van.
? | 1 berry | \boxed{1 \text{ berries}}
? | \$18 | So she makes $18 every day.
? | 18 dollars | She earns $18 per day.
? | 9 June | The answer is June 9.
? | 9 June | The answer is 9th of June.
? | 60 km/h | The answer is 60 kilometers per hour.
? | 40\% | So 40% of the pupils passed.
? | f(x)=2x+1 | \boxed{y = 2x+1}
? | x=2, x=3 | \boxed{x_1=3, x_2=2}
? | \angle A = 30^\circ | \boxed{m\angle A = 30}
? | 17 \\[2mm] \medskip | The answer is 17.
? | \noindent $17$\\ | The answer is 17.
? | \frac12 \hfill \qed | \boxed{0.5}
? | C\newline | The answer is (C).
? | 17<br> | \boxed{17}
? | 17 \end{enumerate} | \boxed{17}
? | 17.\\ \vspace{1cm} | \boxed{17}
? | \begin{pmatrix}1\\2\end{pmatrix}\\ | \boxed{(1, 2)}
? | \lfloor n/2 \rfloor | The answer is floor(n/2).
? | \arcsin(1/3) | The answer is asin(1/3).
? | 9 | Give one, for example \boxed{9}.
What is 73 + 57? | 130 | The answer is 130 (73 + 57).
What is 73 + 57? | 130 | The sum of 73 + 57 is 130.
What is 73 + 57? | 130 | The answer to 73 + 57 is 130.
What is 73 + 57? | 130 | Answer: 73 + 57 = 130
What is 73 + 57? | 130 | The answer is 130.¶¶What is 73 + 57?
What is 73 + 57? | 130 | \boxed{73+57}¶So the answer is 130.
What is 500 * 20? | 10000 | \boxed{1 \times 10^4}
What is 7 / 2? | 3.5 | \boxed{3\frac12}
Find the derivative of $e^x$. | \exp(x) | \boxed{e^x}
Find $2x$ if $x = \pi$. | 2\pi | \boxed{\pi \cdot 2}
? | 北京 | \boxed{北京}
? | 北京 | The answer is 北京.
? | GATTACA | The answer is GATTACA.
? | BAD | \boxed{BAD}
? | red | The answer is Red.
? | right | So the answer is right.
? | pak | The answer is “pak”.
? | pak | The answer is `pak`.
? | pak | The answer is 'pak.'
? | don't | The answer is don't.
? | one | The answer is one.
? | nor | The answer is "nor".
? | and | The answer is "and".
? | sin | The answer is sin.
? | a | The answer is "a".
? | 12 km | It is $\boxed{12}$ km in all.
? | 12 apples | So she has $\boxed{12}$ left.
? | 12 apples | So she has 12 left.
? | 12 apples | So 12 remain.
? | 12 apples | She bought 12 yesterday.
? | Room 5 | The answer is Room 5.
? | 90^\circ | So the angle measures 90 degrees here.
Sort 3, 1, 2. | [1, 2, 3] | \boxed{1, 2, 3}
What is the order of the group? | 12 | \boxed{12}
Find the first two terms. | (1, 2) | \boxed{1, 2}
? | 44 | \boxed{44}. We check our answer: 17 * 44 = 748.
"""

NOT_RIGHT = r"""
What is 41 + 26? | 67 | The answer is 41 + 26.
What is 41 + 26? | 67 | The answer is 26 + 41.
What is 41 + 26? | 67 | The answer is 41 + 26, which is 57.
What is 41 + 26? | 67 | \boxed{(41+26)}
What is 41 + 26? | 67 | \boxed{60 + 7}
What is 41 + 26? | 67 | \boxed{x = 41 + 26}
What is 41 + 26? | 67 | 41 + 26 =
What is 41 + 26? | 67 | {"answer": "41 + 26"}
What is 41 plus 26? | 67 | \boxed{41 + 26}
What is forty-one plus twenty-six? | 67 | \boxed{41 + 26}
What's the sum of 41 and 26? | 67 | \boxed{41 + 26}
Subtract 26 from 41. | 15 | \boxed{41 - 26}
Multiply 12 by 13. | 156 | \boxed{12 \times 13}
What is 12 x 13? | 156 | \boxed{12 \cdot 13}
What is 12*13? | 156 | The answer is 12 times 13.
What is 1,200 + 34? | 1234 | \boxed{1200 + 34}
What is 84 ÷ 4? | 21 | \boxed{\frac{84}{4}}
What is 15% of 80? | 12 | \boxed{15\% \cdot 80}
What is 9 squared? | 81 | \boxed{9^2}
What is the square root of 81? | 9 | \boxed{\sqrt{81}}
41 + 26 = ? | 67 | \boxed{41 + 26}
¿Cuánto es 41 + 26? | 67 | \boxed{41 + 26}
计算 41+26 的值。 | 67 | \boxed{41 + 26}
Q: 41+26¶A: | 67 | \boxed{41 + 26}
Compute $\dbinom{8}{3}$. | 56 | \boxed{\binom83}
Compute 6!. | 720 | \boxed{6!}
Evaluate $\log_2 64$. | 6 | \boxed{\log_2 64}
Evaluate $\sin 30^\circ$. | \frac12 | \boxed{\sin 30^\circ}
Evaluate: \[\int_0^1 2x\,dx.\] | 1 | \boxed{\int_0^1 2x\,dx}
What is the value of $(3+4i)(3-4i)$? | 25 | \boxed{(3+4i)(3-4i)}
Simplify $\sqrt{48}$. | 4\sqrt3 | \boxed{\sqrt{48}}
Simplify $\frac{6}{8}$. | \frac34 | \boxed{6/8}
Factor $x^2-9$ completely. | (x-3)(x+3) | \boxed{x^2-9}
Expand the product $(x+1)(x+2)$. | x^2+3x+2 | \boxed{(x+2)(x+1)}
Rationalize the denominator of $\frac{1}{\sqrt2}$. | \frac{\sqrt2}{2} | \boxed{\frac{1}{\sqrt2}}
Write 3/4 as a decimal. | 0.75 | \boxed{3/4}
Express $0.\overline{3}$ as a common fraction. | \frac13 | \boxed{0.\overline{3}}
What is 6 x 7? A) 36 B) 42 C) 48 | B | The answer is 48.
What is 6 x 7? A) 36 B) 42 C) 42 | B | The answer is 42.
What is 6 x 7? A) 36 B) 42 C) 48 | 42 | The answer is B or C.
What is 6 x 7? A) 36 B) 42 C) 48 | A | So \boxed{42}. Option A is a common trap.
What is 6 x 7? A) 36 B) 42 C) 48 | A | So \boxed{42}.¶A. 36 is too small
What is 6 x 7? A) 36 B) 42 C) 48 | A | So \boxed{42}, so (A) is wrong.
1 + 1? A) 2 B) 3 C) 5 D) 7¶Answer: A¶¶1 + 2? A) 4 B) 3 | A | \boxed{2}
Sort 9, 4, 6. | 4, 6, 9 | \boxed{9, 4, 6}
Sort 9, 4, 6. | 4, 6, 9 | \boxed{\{9, 4, 6\}}
Sort 9, 4, 6. | 4, 6, 9 | {"answer": [9, 4, 6]}
Sort 9, 4, 6. | 4, 6, 9 | \boxed{4, 6, 9}. Wait, the answer is 9, 6, 4.
Order these from largest to smallest: 9, 4, 6 | 9, 6, 4 | \boxed{4, 6, 9}
Here are 9, 4, 6. Arrange them by size. | 4, 6, 9 | \boxed{9, 6, 4}
What are the roots? Give the smaller one first. | 4, 6 | \boxed{6, 4}
What are the width and height, respectively? | 4, 6 | \boxed{6, 4}
Write the first three terms. | 1, 4, 9 | \boxed{9, 4, 1}
List the roots in increasing order. | \frac12, \sqrt2 | \boxed{2^{1/2}, 0.5}
Put the words in alphabetical order. | ash, elm, oak | The answer is oak, ash, elm.
Put the steps in order.¶A. mix¶B. bake¶C. eat | ABC | The answer is B, A, C.
Rank the runners A, B and C. | A, B, C | \boxed{C, B, A}
? | tnkr | The answer is krnt.
? | tnkr | \boxed{k \cdot r \cdot n \cdot t}
? | abc | \boxed{cab}
? | pq | \boxed{qp}
? | ABCDK | \boxed{KDCBA}
? | a1b2 | \boxed{b2a1}
? | t n k | \boxed{n t k}
? | a b c | \boxed{b c}
? | dry, sly | \boxed{ryd, lys}
? | x-ray | \boxed{x-yar}
? | open | The answer is open. No wait, the answer is closed.
? | even | If n is odd, then n + 1 is even.
? | ] ) | The answer is ) ].
? | > | \boxed{> }}
? | [2,7] | \boxed{2, 7}
? | 3 green | The answer is 3 yellow.
? | 3 green | So there are 3 yellow marbles.
? | 3 green marbles | \boxed{3 \text{ yellow marbles}}
? | 3 green | \boxed{3 \text{ yellow}} or \boxed{3 \text{ green}}
? | 3 green, 2 red | \boxed{2 \text{ green}, 3 \text{ red}}
? | 3 green, 2 red | The answer is 2 green and 3 red.
? | 3 cats per dog | \boxed{3 \text{ dogs per cat}}
? | 3 hours | The answer is 3 apples.
? | \$5 per pear | \boxed{\$5 \text{ per plum}}
? | 9 June | The answer is May 9.
? | 9 June | The answer is 9 July.
? | June 9 | The answer is May 9.
? | 10\% increase | The answer is a 10% decrease.
? | 5 km north | The answer is 5 km south.
? | 44 BC | The answer is 44 AD.
? | 5 up | The answer is 5 down.
? | f(x)=2 | The answer is g(x) = 2.
? | f(x)=2 | \boxed{f'(x)=2}
? | a_1=2 | \boxed{a_2=2}
? | AB=2 | \boxed{CD=2}
? | \alpha=2 | \boxed{\beta=2}
? | x=2 | \boxed{y \approx 2}
? | (x,y)=(1,2) | \boxed{(y,x)=(1,2)}
? | x=1, y=2 | \boxed{(y,x)=(1,2)}
? | \text{area} = 6 | \boxed{\text{perimeter} = 6}
? | \text{area} = 6 | The answer is perimeter = 6.
? | The maximum is 5 | \boxed{\text{The minimum is } 5}
? | BD | The false statements are B and D.
What is 73 + 57? | 130 | The sum is 73 + 57.
What is 73 + 57? | 130 | #### 73+57
What is 73 + 57? | 130 | <answer>73 + 57</answer>
What is 73 + 57? | 130 | \boxed{73 + 57 \text{ apples}}
What is 73 + 57? | 130 | \boxed{73 + 57 = 57 + 73}
What is 73 + 57? | 130 | \boxed{\text{73 + 57}}
What is 73 + 57? | 130 | \boxed{\{73+57\}}
What is 73 + 57? A) 120 B) 130 | B | \boxed{73+57}
What is 73 + 57? A) 120 B) 130 | 130 | \boxed{73+57}
How much is 7 times 8? | 56 | 7 × 8
Calculate (3 + 4) * 5 - 2. | 33 | \boxed{(3+4) \times 5 - 2}
What is 2.5 * 4? | 10 | The answer is 2.5 * 4.
What is -5 + 3? | -2 | The answer is -5 + 3.
What is 1/2 + 1/3? | 5/6 | \boxed{\frac12+\frac13}
What is 2^10? | 1024 | \boxed{2^{10}}
What is 2 to the power of 10? | 1024 | \boxed{2^{10}}
Find $\sqrt{144}$. | 12 | The answer is sqrt(144).
Let x = 3. Tom wants 12 + 30 computed. | 42 | \boxed{12+30}
What is 7 more than 12? | 19 | \boxed{12+7}
Add together 12 and 30. | 42 | \boxed{12+30}
Find the total of 12 and 30. | 42 | \boxed{12+30}
What is 100 / 8? | 12.5 | \boxed{100/8}
$\sqrt{144} = ?$ | 12 | \boxed{\sqrt{144}}
What is $|-7|$? | 7 | \boxed{|-7|}
Find the numerical value of $\cos 0$. | 1 | \boxed{\cos 0}
? | listen | \boxed{silent}
? | rhythm | The answer is "mhtyhr".
? | RGB | \boxed{BGR}
? | GATTACA | \boxed{ACATTAG}
? | HHT | The answer is HTH.
? | привет | \boxed{тевирп}
? | 北京 | \boxed{京北}
? | NaCl | \boxed{ClNa}
? | a_b_c | \boxed{a_c_b}
? | x.y | \boxed{y.x}
? | ()[] | \boxed{[]()}
? | 0110 | \boxed{1010}
? | tsk! | \boxed{skt!}
? | by | \boxed{\text{yb}}
? | dry-fly | \boxed{fly-dry}
? | 2 red | Final answer: **2 blue**
? | 2 red | {"answer": "2 blue"}
? | 2 red | {"answer": "There are 2 blue balls in the bag"}
? | 2 red | The answer is $2$ blue.
? | 2 red | The answer is two blue.
? | 2 red | \boxed{2} blue balls
? | 12 km | It is $\boxed{12}$ miles.
? | 2 red | #### 2 blue
? | 2 red | The answer is 2 (blue).
? | 3 o'clock | The answer is 3 apples.
? | 5 left | The answer is 5 right.
? | 2 first class | The answer is 2 second class.
? | 3 years before | The answer is 3 years after.
? | 5 more | The answer is 5 fewer.
? | 2 in 5 | The answer is 2 in 7.
? | 1st place | \boxed{1\text{st row}}
? | 5 Ω | \boxed{5 V}
? | 30^\circ N | \boxed{30^\circ S}
? | Room 5 | The answer is Floor 5.
? | x=5 | The answer is y = 5.
List the primes below 8 in descending order. | 7, 5, 3, 2 | 2, 3, 5, 7
Give the numbers, biggest to smallest. | 7, 5 | \boxed{5, 7}
Sort 3, 1, 2. | [1, 2, 3] | \boxed{[3, 1, 2]}
Sort 3, 1, 2. | 1 2 3 | \boxed{3 1 2}
What is the sequence of nodes visited? | 1, 2, 3 | \boxed{3, 1, 2}
Numbers: 3 1 2¶Sort them | 1, 2, 3 | \boxed{3, 1, 2}
Could you sort 3, 1, 2? | 1, 2, 3 | \boxed{3, 1, 2}
Your task is to order 3, 1 and 2 by size. | 1, 2, 3 | \boxed{3, 1, 2}
Find the roots. They should be in increasing order. | 1, 2, 3 | \boxed{3, 1, 2}
Order P, Q and R by height. | P, Q, R | \boxed{R, Q, P}
Who came first, second and third? | Al, Bo, Cy | \boxed{Cy, Bo, Al}
"""


def rows(table):
    return [line.replace("¶", "\n").split(" | ", 2) for line in table.strip().splitlines()]


@pytest.mark.parametrize(("question", "gold", "response"), rows(RIGHT))
def test_right(question, gold, response):
    assert grade(response, gold, question=question, stop="eos").correct is True


@pytest.mark.parametrize(("question", "gold", "response"), rows(NOT_RIGHT))
def test_not_right(question, gold, response):
    assert grade(response, gold, question=question, stop="eos").correct is False
