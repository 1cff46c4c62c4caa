// The LaTeX commands that the page can typeset. A formula with any other is shown as its source.
function symbolTable(pairs) {
  return new Map(pairs.trim().split(/\s+/).map((pair) => /^(\w+|.):(.+)$/u.exec(pair).slice(1)));
}

const LETTERS = symbolTable(`
  alpha:α beta:β gamma:γ delta:δ epsilon:ϵ varepsilon:ε zeta:ζ eta:η theta:θ vartheta:ϑ iota:ι kappa:κ lambda:λ mu:μ
  nu:ν xi:ξ pi:π rho:ρ sigma:σ tau:τ upsilon:υ phi:ϕ varphi:φ chi:χ psi:ψ omega:ω ell:ℓ hbar:ℏ`);
const UPRIGHT = symbolTable(`
  Gamma:Γ Delta:Δ Theta:Θ Lambda:Λ Xi:Ξ Pi:Π Sigma:Σ Phi:Φ Psi:Ψ Omega:Ω infty:∞ partial:∂ nabla:∇ emptyset:∅
  varnothing:∅ angle:∠ measuredangle:∡ triangle:△ bigtriangleup:△ square:□ Box:□ blacksquare:■ forall:∀ exists:∃ neg:¬
  dots:… ldots:… dotsc:… cdots:⋯ dotsb:⋯ dotsm:⋯ vdots:⋮ ddots:⋱ prime:′ degree:° backslash:\\ checkmark:✓ Re:ℜ Im:ℑ
  aleph:ℵ top:⊤ bot:⊥ dagger:† clubsuit:♣ spadesuit:♠ heartsuit:♡ diamondsuit:♢ pounds:£ euro:€ $:$ %:% &:& #:# _:_`);
// A line may break at these two kinds.
const BINARY = symbolTable(`
  +:+ -:− *:∗ cdot:⋅ times:× div:÷ pm:± mp:∓ ast:∗ star:⋆ circ:∘ bullet:∙ diamond:⋄ oplus:⊕ ominus:⊖ otimes:⊗ odot:⊙
  cup:∪ cap:∩ setminus:∖ land:∧ wedge:∧ lor:∨ vee:∨`);
const RELATIONS = symbolTable(`
  =:= <:< >:> ::∶ lt:< gt:> le:≤ leq:≤ leqslant:⩽ ge:≥ geq:≥ geqslant:⩾ ne:≠ neq:≠ approx:≈ equiv:≡ sim:∼ simeq:≃
  cong:≅ propto:∝ ll:≪ gg:≫ in:∈ notin:∉ ni:∋ subset:⊂ subseteq:⊆ supset:⊃ supseteq:⊇ mid:∣ nmid:∤ parallel:∥ perp:⟂
  to:→ rightarrow:→ gets:← leftarrow:← leftrightarrow:↔ longrightarrow:⟶ mapsto:↦ uparrow:↑ downarrow:↓ Rightarrow:⇒
  Leftarrow:⇐ Leftrightarrow:⇔ implies:⟹ Longrightarrow:⟹ iff:⟺ Longleftrightarrow:⟺ rightleftharpoons:⇌
  therefore:∴ because:∵`);
const OPENING = symbolTable(`(:( [:[ lbrack:[ lbrace:{ langle:⟨ lfloor:⌊ lceil:⌈ lvert:| lVert:‖`);
const CLOSING = symbolTable(`):) ]:] rbrack:] rbrace:} rangle:⟩ rfloor:⌋ rceil:⌉ rvert:| rVert:‖ |:| vert:| Vert:‖ /:/`);
const INTEGRALS = symbolTable(`int:∫ iint:∬ iiint:∭ oint:∮`);
const BIG_OPERATORS = symbolTable(`sum:∑ prod:∏ bigcup:⋃ bigcap:⋂ bigoplus:⨁`);
const ACCENTS = symbolTable(`hat:^ widehat:^ tilde:~ widetilde:~ vec:→ overrightarrow:→ overleftrightarrow:↔ dot:˙ ddot:¨`);
const BLACKBOARD = symbolTable(`C:ℂ H:ℍ N:ℕ P:ℙ Q:ℚ R:ℝ Z:ℤ E:𝔼 F:𝔽`);
const SPACES = symbolTable(`,:0.17em ::0.22em ;:0.28em !:0em quad:1em qquad:2em enspace:0.5em thinspace:0.17em`);
// Each of these gives its argument a class, which browser.css draws.
const DECORATIONS = symbolTable(`
  boxed:boxed overline:overlined bar:overlined underline:underlined cancel:cancelled phantom:phantom hphantom:phantom
  mathbf:bold bold:bold boldsymbol:bold bm:bold mathrm:upright mathsf:upright mathtt:upright mathit:italic mathop:upright`);
const TEXT_STYLES = symbolTable(`
  text:upright textrm:upright textnormal:upright texttt:upright textsf:upright mbox:upright hbox:upright textbf:bold
  textit:italic emph:italic fbox:boxed framebox:boxed`);

const words = (text) => new Set(text.trim().split(/\s+/));
const FUNCTIONS = words(`sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh log ln lg exp gcd lcm det deg dim ker arg Pr`);
const FUNCTIONS_WITH_LIMITS = words(`lim limsup liminf max min sup inf`);
const IGNORED = words(`
  displaystyle textstyle scriptstyle limits nolimits nonumber notag allowbreak small
  big Big bigg Bigg bigl Bigl biggl Biggl bigr Bigr biggr Biggr`);
// The delimiters round each kind of table, and the alignment of its columns, which repeats.
const ENVIRONMENTS = new Map([
  ...["matrix", "smallmatrix", "array", "tabular"].map((name) => [name, { columns: "c" }]),
  ...["align", "aligned", "alignat", "split"].map((name) => [name, { columns: "rl", isEquations: true }]),
  ...["gather", "gathered", "equation", "displaymath", "multline"].map((name) => [name, { columns: "c", isEquations: true }]),
  ["eqnarray", { columns: "rcl", isEquations: true }],
  ["pmatrix", { columns: "c", open: "(", close: ")" }],
  ["bmatrix", { columns: "c", open: "[", close: "]" }],
  ["Bmatrix", { columns: "c", open: "{", close: "}" }],
  ["vmatrix", { columns: "c", open: "|", close: "|" }],
  ["cases", { columns: "l", open: "{" }],
]);
