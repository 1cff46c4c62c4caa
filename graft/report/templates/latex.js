// Reads the LaTeX of school and contest mathematics into MathML. It defines no macros, and throws on what it does not know.
const LATEX_TOKEN = /\\[A-Za-z]+|\\.|\s+|./gsu;
const ENDS_A_LIST = words(String.raw`} & \\ \cr \end \right $`);
const DEEPEST = 30;

function mathNode(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const mathRow = (nodes, attributes = {}) => mathNode("mrow", attributes, ...nodes);
const mathSpace = (width) => mathNode("mspace", { width });
const upright = (text) => mathNode("mi", { mathvariant: "normal" }, text);
const operator = (text, form) => mathNode("mo", { form, stretchy: "false" }, text);
const bracket = (text, form) => mathNode("mo", { form, stretchy: "false", lspace: "0", rspace: "0" }, text);

function fenced(open, nodes, close) {
  const fence = (text, form) => (text ? [mathNode("mo", { form, stretchy: "true", symmetric: "true", lspace: "0", rspace: "0" }, text)] : []);
  return mathRow([...fence(open, "prefix"), ...nodes, ...fence(close, "postfix")]);
}

const binomial = (top, bottom) => fenced("(", [mathNode("mfrac", { linethickness: "0" }, top, bottom)], ")");
const isFunction = (node) => node?.matches(".function") || node?.matches("msub, msup, msubsup, munder") && isFunction(node.firstChild);
const opensBracket = (node) => node.matches("mo") || node.firstElementChild?.matches("mo[form=prefix]");

class LatexReader {
  constructor(latex) {
    this.tokens = latex.match(LATEX_TOKEN) ?? [];
    this.at = 0;
    this.depth = 0;
  }

  whole() {
    const nodes = this.list();
    this.expect(undefined);
    return nodes;
  }

  // Spaces mean nothing in maths, so these four pass over them.
  peek() {
    while (this.tokens[this.at]?.trim() === "") this.at++;
    return this.tokens[this.at];
  }

  next() {
    const token = this.peek();
    this.at++;
    return token;
  }

  accept(token) {
    return this.peek() === token && ++this.at > 0;
  }

  expect(token) {
    if (!this.accept(token)) throw new SyntaxError(`expected ${token}`);
  }

  // Gives the source between braces.
  raw() {
    this.expect("{");
    const start = this.at;
    for (let open = 1; open; open += { "{": 1, "}": -1 }[this.tokens[this.at++]] ?? 0) {
      if (this.at >= this.tokens.length) throw new SyntaxError("a brace is never closed");
    }
    return this.tokens.slice(start, this.at - 1).join("");
  }

  list(until) {
    const nodes = [];
    while (this.peek() !== undefined && this.peek() !== until && !ENDS_A_LIST.has(this.peek())) {
      if (this.accept("\\over")) return [mathNode("mfrac", {}, mathRow(nodes), this.deeper(() => mathRow(this.list())))];
      if (this.accept("\\choose")) return [binomial(mathRow(nodes), this.deeper(() => mathRow(this.list())))];
      if (IGNORED.has(this.peek().slice(1))) {
        this.at++;
        continue;
      }
      const last = nodes.at(-1);
      const node = this.scripted(/^[\^_]$/.test(this.peek()) ? mathRow([]) : (this.number() ?? this.atom(last)));
      const needsSpace = (isFunction(last) && !opensBracket(node)) || (isFunction(node) && last && !last.matches("mo"));
      nodes.push(...(needsSpace ? [mathSpace("0.17em")] : []), node);
    }
    return nodes;
  }

  deeper(read) {
    if (++this.depth > DEEPEST) throw new SyntaxError("too deep");
    const result = read();
    this.depth--;
    return result;
  }

  // Thousands may be set apart in three ways: 10{,}000 and 10,\!000 and 10,000.
  number() {
    if (!/^[\d.]$/.test(this.peek())) return null;
    const ahead = this.tokens.slice(this.at, this.at + 80).join("");
    const [source] = /^(?:\d+(?:(?:\{,\}|,\\! ?|,(?=\d{3}(?!\d)))\d+)*(?:\.\d+)?|\.\d+)/.exec(ahead) ?? [];
    if (!source) return null;
    this.at += source.match(LATEX_TOKEN).length;
    return mathNode("mn", {}, source.replace(/[{} ]|\\!/g, ""));
  }

  scripted(base) {
    const scripts = new Map();
    while (this.accept("\\limits") || this.accept("\\nolimits"));
    while (/^[\^_]$/.test(this.peek())) {
      if (scripts.has(this.peek())) throw new SyntaxError("a double script");
      scripts.set(this.next(), this.atom());
    }
    const [below, above] = [scripts.get("_"), scripts.get("^")];
    const tags = base.matches(".limits") ? ["munder", "mover", "munderover"] : ["msub", "msup", "msubsup"];
    if (below && above) return mathNode(tags[2], {}, base, below, above);
    if (below) return mathNode(tags[0], {}, base, below);
    if (above?.textContent === "∘") return mathRow([base, upright("°")]);
    return above ? mathNode(tags[1], {}, base, above) : base;
  }

  // Reads one symbol or group, or one command with its arguments. `last` tells a sign from a subtraction.
  atom(last) {
    const token = this.next();
    if (token === undefined || ENDS_A_LIST.has(token) || /^[\^_]$/.test(token)) throw new SyntaxError("an argument is missing");
    if (token === "{") return this.deeper(() => this.group("}"));
    const name = { "\\{": "lbrace", "\\}": "rbrace", "\\|": "Vert" }[token] ?? token.replace(/^\\/, "");
    if (token[0] === "\\" && SPACES.has(name)) return mathSpace(SPACES.get(name));
    if (token === "~" || !name.trim()) return mathSpace("0.3em");
    if (BINARY.has(name)) return operator(BINARY.get(name), !last || last.matches("mo:not([form=postfix])") ? "prefix" : "infix");
    if (RELATIONS.has(name)) return operator(RELATIONS.get(name), "infix");
    if (OPENING.has(name)) return bracket(OPENING.get(name), "prefix");
    if (CLOSING.has(name)) return bracket(CLOSING.get(name), "postfix");
    if (LETTERS.has(name)) return mathNode("mi", {}, LETTERS.get(name));
    if (UPRIGHT.has(name)) return upright(UPRIGHT.get(name));
    if (token[0] === "\\") return this.deeper(() => this.command(name));
    if (/[,;]/.test(token)) return mathNode("mo", { form: "infix", lspace: "0", rspace: "0.17em" }, token);
    if (/\d/.test(token)) return mathNode("mn", {}, token);
    return /\p{L}/u.test(token) ? mathNode("mi", {}, token) : upright(token === "'" ? "′" : token);
  }

  group(closing) {
    const nodes = this.list(closing);
    this.expect(closing);
    return mathRow(nodes);
  }

  command(name) {
    if (FUNCTIONS.has(name)) return mathNode("mi", { class: "function" }, name);
    if (FUNCTIONS_WITH_LIMITS.has(name)) return mathNode("mo", { class: "function limits", movablelimits: "true", lspace: "0", rspace: "0" }, name);
    if (BIG_OPERATORS.has(name)) return mathNode("mo", { class: "limits", form: "prefix" }, BIG_OPERATORS.get(name));
    if (INTEGRALS.has(name)) return mathNode("mo", { form: "prefix" }, INTEGRALS.get(name));
    if (ACCENTS.has(name)) return mathNode("mover", { accent: "true" }, this.atom(), mathNode("mo", {}, ACCENTS.get(name)));
    if (DECORATIONS.has(name)) return mathRow([this.atom()], { class: DECORATIONS.get(name) });
    if (TEXT_STYLES.has(name)) return this.textArgument(TEXT_STYLES.get(name));
    switch (name) {
      case "frac":
      case "tfrac":
        return mathNode("mfrac", {}, this.atom(), this.atom());
      case "dfrac":
      case "cfrac":
        return mathNode("mfrac", { displaystyle: "true" }, this.atom(), this.atom());
      case "binom":
      case "dbinom":
      case "tbinom":
        return binomial(this.atom(), this.atom());
      case "sqrt": {
        const index = this.accept("[") && this.group("]");
        return index ? mathNode("mroot", {}, this.atom(), index) : mathNode("msqrt", {}, this.atom());
      }
      case "left": {
        const [open, nodes] = [this.delimiter(), this.list()];
        this.expect("\\right");
        return fenced(open, nodes, this.delimiter());
      }
      case "operatorname":
        return mathRow([this.atom()], { class: "function upright" });
      case "pmod":
        return mathRow([mathSpace("0.5em"), upright("(mod"), mathSpace("0.3em"), this.atom(), upright(")")]);
      case "mod":
      case "bmod":
        return mathNode("mo", { form: "infix" }, "mod");
      case "not":
        return operator(`${this.atom().textContent}\u0338`.normalize(), "infix");
      case "mathbb":
        return upright(BLACKBOARD.get(this.atom().textContent) ?? this.unknown(name));
      case "mathcal":
        return mathRow([this.atom()], { class: "italic" });
      case "overset":
      case "stackrel":
      case "underset": {
        const note = this.atom();
        return mathNode(name === "underset" ? "munder" : "mover", {}, this.atom(), note);
      }
      case "underbrace":
        return mathNode("munder", { class: "limits" }, this.atom(), mathNode("mo", {}, "⏟"));
      case "overbrace":
        return mathNode("mover", { class: "limits" }, this.atom(), mathNode("mo", {}, "⏞"));
      case "tag":
        return mathRow([mathSpace("1em"), mathNode("mtext", {}, `(${this.raw()})`)]);
      case "hspace":
        this.raw();
        return mathSpace("0.5em");
      case "begin":
        return this.environment(this.raw());
      default:
        return this.unknown(name);
    }
  }

  unknown(name) {
    throw new SyntaxError(`unknown: ${name}`);
  }

  delimiter() {
    if (this.accept(".")) return "";
    const { textContent } = this.atom();
    return { "<": "⟨", ">": "⟩" }[textContent] ?? textContent;
  }

  textArgument(style) {
    this.expect("{");
    const nodes = this.text();
    this.expect("}");
    return mathRow(nodes, { class: `words ${style}` });
  }

  // Reads running text, which may hold formulas of its own. Each word is a node, so that a line can break after it.
  text() {
    const nodes = [];
    let written = "";
    const flush = () => {
      for (const word of written.match(/\S+\s*|\s+/g) ?? []) nodes.push(mathNode("mtext", {}, word.replace(/\s+/, "\u00a0")));
      written = "";
    };
    for (let token; (token = this.tokens[this.at]) === "$" || (token !== undefined && !ENDS_A_LIST.has(token)); ) {
      if (!/^[\\${]/.test(token)) {
        written += this.tokens[this.at++].replace("~", " ");
        continue;
      }
      flush();
      if (this.accept("$")) nodes.push(this.deeper(() => this.group("$")));
      else nodes.push(token === "{" ? this.deeper(() => this.textArgument("upright")) : this.atom());
    }
    flush();
    return nodes;
  }

  environment(name) {
    const kind = ENVIRONMENTS.get(name.replace("*", "")) ?? this.unknown(name);
    const isText = name === "tabular";
    const hasColumns = isText || name === "array";
    if (hasColumns && this.accept("[")) this.group("]");
    if (name.startsWith("alignat")) this.raw();
    const columns = columnClasses(hasColumns ? this.raw() : kind.columns);
    const rows = [];
    do rows.push(this.tableRow(columns, isText));
    while (this.rowBreak());
    this.expect("\\end");
    if (this.raw() !== name) throw new SyntaxError("another environment ends here");
    // What follows the last line break is no row, though it may be a rule.
    if (rows.length > 1 && !rows.at(-1).textContent) {
      if (rows.pop().querySelector(".rule-above")) for (const cell of rows.at(-1).children) cell.classList.add("rule-below");
    }
    const table = mathNode("mtable", kind.isEquations ? { class: "equations", displaystyle: "true" } : {}, ...rows);
    return kind.open ? fenced(kind.open, [table], kind.close) : table;
  }

  rowBreak() {
    if (!this.accept("\\\\") && !this.accept("\\cr")) return false;
    const [gap] = /^\[-?[\d.]+ ?(?:pt|ex|em|mm|cm|in)\]/.exec(this.tokens.slice(this.at, this.at + 12).join("")) ?? [""];
    this.at += gap.length;
    return true;
  }

  tableRow(columns, isText) {
    const rules = []; // each is the first and last column, from 1, that has a line above it
    while (["\\hline", "\\cline"].includes(this.peek())) {
      rules.push(this.next() === "\\hline" ? [1, Infinity] : this.raw().split("-").map(Number));
    }
    const row = mathNode("mtr", {});
    let column = 0;
    do {
      const isWide = this.accept("\\multicolumn");
      const span = isWide ? Math.min(Math.max(parseInt(this.raw()) || 1, 1), 50) : 1;
      const classes = isWide ? columnClasses(this.raw())[0] : columns[column % columns.length];
      const isRuled = rules.some(([first, last]) => first <= column + 1 && column + 1 <= last);
      const nodes = isText ? this.text() : this.list();
      row.append(mathNode("mtd", { class: classes + (isRuled ? " rule-above" : ""), columnspan: span }, ...nodes));
      column += span;
    } while (this.accept("&"));
    return row;
  }
}

// Turns a list of columns such as "r|cl" into each column's classes.
function columnClasses(source) {
  const repeated = source.replace(/\*\{?(\d\d?)\}?\{([lcr|]+)\}/g, (_, times, columns) => columns.repeat(times));
  const letters = repeated.replace(/[@!]\{[^{}]*\}|\s/g, "").replace(/p\{[^{}]*\}/g, "l");
  if (!/^\|*[lcr][lcr|]*$/.test(letters)) throw new SyntaxError("unknown columns");
  return [...letters.matchAll(/(\|*)([lcr])(\|*)/g)].map(
    ([, before, side, after]) => `align-${side}${before && " rule-left"}${after && " rule-right"}`,
  );
}
