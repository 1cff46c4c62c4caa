"""Each row is `gold | finished response`, and ¶ a line break. The labels are model-labelled."""

import pytest

from graft.grading import grade

RIGHT = r"""
f(x)=x | \boxed{f(x)=x \text{ for all } x \in \mathbb{R}}
f(x)=x | \boxed{f(x) = x \quad \text{for all real numbers } x}
f(x)=x+c | \boxed{f(x) = x + c, \text{ where } c \text{ is an arbitrary constant}}
f(x)=x+c | \boxed{f(x) = x + c,\ c\in\mathbb R}
f(x)=ax+b | \boxed{f(x) = ax + b \text{ for some constants } a, b \in \mathbb{R}}
f(x)=ax+b | \boxed{f(x) = ax + b \quad (a,b\in\mathbb{R})}
f(n)=n | \boxed{f(n) = n \text{ for all positive integers } n}
f(x)=0 | \boxed{f \equiv 0}
f(x)=x, f(x)=-x | \boxed{f(t)=-t \text{ or } f(t)=t \text{ for all } t}
f(x,y)=x+y | \boxed{f(x,y)=x+y \text{ for all } x,y}
n \ge 6 | \boxed{\text{all integers } n\ge 6}
5 | \boxed{\text{The minimum value is } 5}
Yes | **Yes**, it does.
No | Answer: No¶Owls hunt.
no | The answer is no, because 3 is odd.
Yes | The answer is **Yes**.
True | So the answer is True.
No | \boxed{\text{No such function exists}}
Yes | Answer: Yes, there are 3 of them.
red | The answer is red, obviously.
BD | \boxed{B} and \boxed{D}
AB | \boxed{A \cdot B}
B, D | The answer is B and D.
A | \boxed{16}¶So the answer is A.
9 | <answer>9</answer> <answer>9</answer>
9 | <answer>8</answer> Wait, that is wrong. <answer>9</answer>
9 | Use <answer></answer> tags. <answer>9</answer>
9 | <reasoning>3*3</reasoning>¶<answer>9</answer>
9 | <answer><think>3*3</think>9</answer>
9 | {"reasoning": "x", "answer": "9"}
8 | <|channel>thought¶\boxed{9}<channel|>It is 8.<turn|>
\frac{1}{2} | <|begin_of_box|>\boxed{\frac12}<|end_of_box|>
\frac{1}{2} | <|begin_of_box|>$\frac12$<|end_of_box|>
4.5e33 | \boxed{4.5 \times 10^{33} \text{ erg/s}}
4.5e33 | \boxed{4.5 \times 10^{33}\,\mathrm{erg\,s^{-1}}}
9.8 | \boxed{9.8\ \mathrm{m\,s^{-2}}}
9.8 | \boxed{9.8\ \text{m/s}^2}
2.5 | \boxed{2.5\ \mu\text{m}}
2.5 | \boxed{2.5\ \text{eV}}
2.5 | \boxed{2.5\ \text{Å}}
2.5 | \boxed{2.5\ \Omega}
2.5 | \boxed{2.5\ \text{Mpc}}
2.5 | \boxed{2.5\ \text{kJ/mol}}
2.5 | \boxed{2.5\ \text{A}}
2.5 | \boxed{2.5\ \mathrm{g/cm^3}}
np.arcsin(10/13) | \boxed{\arcsin\frac{10}{13}}
\frac{1}{2}(\exp{b*t}+\exp{-b*t}) | \boxed{\cosh(bt)}
\lfloor n/2 \rfloor | \boxed{\left\lfloor \frac{n}{2} \right\rfloor}
\binom{2n}{n} | \boxed{\frac{(2n)!}{n!n!}}
\binom{2n}{n} | \boxed{\frac{(2n)!}{(n!)^2}}
$2^{n}-1$ | \boxed{2^n-1}
$(1,2)$,$(3,4)$ | \boxed{(a,b)=(1,2),(3,4)}
(1,2),(3,4) | \boxed{(a,b)\in\{(1,2),(3,4)\}}
k=1 | \boxed{1}
25 | \boxed{025}
2 | \boxed{k_{\min}=2}
2 | \boxed{\max f = 2}
\frac{1}{2} | \boxed{\displaystyle C=\tfrac12}
2,3 | \boxed{n\in\{2,3\}}
2,3 | \boxed{n=2,\,3}
\begin{pmatrix}-1\\2\end{pmatrix} | \boxed{-\begin{pmatrix}1\\-2\end{pmatrix}}
12 | So the answer is **12**!
720 | There are 6 books to arrange, so the answer is 6!
['$\\frac{1}{2}$'] | \boxed{0.5}
\text{no solution} | \boxed{\text{No solutions}}
\text{all odd } n | \boxed{\text{all odd } n}
f(x)=x \text{ or } f(x)=-x | \boxed{\begin{aligned} f(x)&=x \\ f(x)&=-x\end{aligned}}
\lfloor n/2 \rfloor | \boxed{\lceil (n-1)/2 \rceil}
9 \text{ or } 2^3+1 | \boxed{9}
C | c
C | Answer: Certainly C
C | A: Let me see. It is (C).
31 | Answer: <31>
elm fir oak | The answer is elm, fir, oak.
14 | Two weeks have 7 + 7 days, so the answer is 14!
9 | <answer>9</answer><reasoning>Not \boxed{8}.</reasoning>
9 | <reasoning>3 * 3¶<answer>9</answer>
"""

NOT_RIGHT = r"""
f(x)=x | \boxed{f(x)=x \text{ for all } x>0}
f(n)=n | \boxed{f(n)=n \text{ for all odd } n}
f(x)=x | \boxed{f(x)=x \text{ for rational } x}
f(x)=3x | \boxed{f(t)=3x}
f(x)=x | \boxed{f(x)=x \text{ or } f(x)=-x \text{ for all } x}
f(x)=cx \text{ for any real } c | \boxed{f(x)=cx \text{ for some integer } c}
f(x)=0 | \boxed{f(0)=0}
n \ge 6 | \boxed{\text{All even integers } n \text{ with } n\ge 6}
5 | \boxed{\text{The minimum value is at least } 5}
5 | \boxed{\text{The only impossible value is } 5}
5 | \boxed{\text{All integers except } 5}
5 | \boxed{5 \text{ if } n \text{ is even}}
5 | \boxed{5 \text{ and its multiples}}
5 | \boxed{5 \text{ for odd values}}
2n | \boxed{2n \text{ for even } n}
2 \text{ or } 3 | \boxed{2}
Yes | \boxed{\text{Yes, if } n \text{ is even}}
No | No solution is known, but yes it can.
No | No. Wait, yes it can.
Yes | Yes, let me think about it.¶Owls hunt mice and never graze, so they do not.
red | The answer is red, green and blue.
BD | The answer is B or D.
BD | \boxed{B} or \boxed{D}
BD | The answer is B, C and D.
BDAC | \boxed{ABCD}
A | The answer is (A) 0.42.¶\boxed{0.57}
A | Answer: A¶Wait, recompute: \boxed{16}
9 | <answer>8</answer>¶<answer>9</answer>
9 | <answer>9</answer> or <answer>8</answer>
9 | <|channel>thought¶\boxed{9}<channel|>It is 8.<turn|>
\lfloor n/2 \rfloor | \boxed{\left\lfloor \frac{n}{3} \right\rfloor}
L_\odot | \boxed{L_\oplus}
3 | \boxed{3 \text{ and all even numbers}}
1 | \boxed{1, \dots}
2 | \boxed{x \equiv 2 \pmod 3}
2 | \boxed{n = 2 \text{ only when p is prime}}
n | \boxed{n \text{ is odd}}
n | \boxed{n \text{ even}}
n \text{ odd} | \boxed{n \text{ even}}
n \text{ is a prime} | \boxed{n \text{ is a perfect square}}
(1,2,3) \text{ and permutations} | \boxed{(1,2,3)}
(1,2,3) | \boxed{(1,2,3) \text{ and its permutations}}
2\text{ eV} | \boxed{2\text{ keV}}
5 \text{ km east} | \boxed{5 \text{ km west}}
8 | \boxed{8!\text{ m}}
\lfloor n/2 \rfloor | \boxed{\lceil n/2 \rceil}
\lfloor n/2 \rfloor | \boxed{n/2}
n | \boxed{n + \lfloor n/1000 \rfloor}
n! | \boxed{(n-1)!}
x=1 \text{ or } y=1 | \boxed{1}
A | A: We need the tallest tree.
elm fir oak | The answer is fir elm oak.
5 | There are 5 cats to arrange, so the answer is 5!
"""


def rows(table):
    return [line.replace("¶", "\n").split(" | ", 1) for line in table.strip().splitlines()]


@pytest.mark.parametrize(("gold", "response"), rows(RIGHT))
def test_right(gold, response):
    assert grade(response, gold, stop="eos").correct is True


@pytest.mark.parametrize(("gold", "response"), rows(NOT_RIGHT))
def test_not_right(gold, response):
    assert grade(response, gold, stop="eos").correct is False


def test_several_options_may_be_right():
    options = ["oak", "ash", "elm", "fir"]
    assert grade("The answer is D and B.", "BD", options).correct
    assert grade("The answer is B.", "BD", options).outcome == "wrong"
