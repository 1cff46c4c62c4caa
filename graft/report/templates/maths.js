// Finds the formulas in a text, and lays each out so that it stays inside its column.
const LONGEST_FORMULA = 4000; // characters
const MOST_FORMULAS = 3000; // in one text; any after them stay as source, so that a chain that loops opens at once
const OPENER = /```|\[asy\]|\$\$|\$|\\begin\{(\w{1,12}\*?)\}|\\boxed\{|\\[^a-z]/g;
const CLOSERS = new Map([["```", "```"], ["[asy]", "[/asy]"], ["$$", "$$"], ["\\[", "\\]"], ["\\(", "\\)"]]);

// Gives the place just after the brace that closes the one at `opening`, or -1.
function afterClosingBrace(text, opening) {
  let depth = 0;
  for (let at = opening; at < Math.min(text.length, opening + LONGEST_FORMULA); at++) {
    if (text[at] === "\\") at++;
    else if (text[at] === "{") depth++;
    else if (text[at] === "}" && --depth === 0) return at + 1;
  }
  return -1;
}

// A dollar sign is money in "$3 and $4", in "$ 3 + $ 4" and in "3$ or 4$".
function dollarFormula(text, start) {
  const [whole, inside] = /^\$((?:\\[^]|[^$\\])+)\$/.exec(text.slice(start, start + LONGEST_FORMULA)) ?? [];
  if (!inside?.trim() || /\n\s*\n/.test(inside)) return null;
  const end = start + whole.length;
  const after = text.slice(end, end + 3);
  const hasCommands = /\\[A-Za-z]/.test(inside);
  const prose = inside.replace(/\\(?:text|mbox|mathrm|operatorname|begin|end)\w*\s*\{[^{}]*\}|\\[A-Za-z]+/g, "");
  const hasWords = /[A-Za-z][a-z]{3}|\b(?:and|the|for|per|or|to|of|in|is|at|if|on|so|it|we)\b/.test(prose);
  const isLoose = /^\s|\s$|\n/.test(inside);
  if (/\w/.test(text[start - 1] ?? "") && !/^[\\^_]/.test(inside)) return null;
  if (/^\s*[\d.]/.test(inside) && (isLoose ? /^ ?\.?\d/ : /^\.?\d/).test(after) && !hasCommands) return null;
  if (isLoose && hasWords) return null;
  // As in "$4. So $x$", where the second sign opens a formula of its own.
  if (/^ ?[\d.]/.test(inside) && /\s$/.test(inside) && /^[\w\\$(]/.test(after)) return null;
  if (/(?<!\\)\\[[(]/.test(inside)) return null;
  return { start, end, latex: inside };
}

// Gives {start, end} for each formula, with its `latex`, and for each escaped dollar, with the `plain` sign.
function findFormulas(text) {
  const found = [];
  const closings = new Map(); // where each closer next stands, which keeps the search linear
  const nextCloser = (closer, from) => {
    const known = closings.get(closer);
    if (known === undefined || (known >= 0 && known < from)) closings.set(closer, text.indexOf(closer, from));
    return closings.get(closer);
  };
  const openers = new RegExp(OPENER);
  for (let match, tried = 0; found.length < MOST_FORMULAS && tried++ < 4 * MOST_FORMULAS && (match = openers.exec(text)); ) {
    const [opener, environment] = match;
    const start = match.index;
    const closer = environment ? `\\end{${environment}}` : CLOSERS.get(opener);
    let formula = null;
    if (opener === "\\$") {
      formula = { start, end: start + 2, plain: "$" };
    } else if (opener === "$") {
      formula = dollarFormula(text, start);
    } else if (opener === "\\boxed{") {
      const end = afterClosingBrace(text, openers.lastIndex - 1);
      if (end >= 0) formula = { start, end, latex: text.slice(start, end) };
    } else if (closer) {
      const closing = nextCloser(closer, openers.lastIndex);
      const end = closing + closer.length;
      const isCode = opener === "```" || opener === "[asy]";
      if (closing >= 0 && isCode) openers.lastIndex = end;
      else if (closing >= 0 && end - start <= LONGEST_FORMULA) {
        const latex = environment ? text.slice(start, end) : text.slice(openers.lastIndex, closing);
        formula = { start, end, latex, isDisplay: opener !== "\\(" };
      }
    }
    if (formula) {
      found.push(formula);
      openers.lastIndex = formula.end;
    }
  }
  return found;
}

// Browsers do not break MathML, so each term, and each word of text, becomes a formula of its own.
function breakable(nodes, isDisplay) {
  const groups = [[]];
  let brackets = 0;
  for (const node of nodes) {
    if (node.matches(".words.upright")) {
      for (const word of [...node.children]) {
        groups.at(-1).push(word);
        if (word.textContent.endsWith("\u00a0")) groups.push([]);
      }
      continue;
    }
    groups.at(-1).push(node);
    if (node.matches("mo[lspace][form=prefix]")) brackets++;
    if (node.matches("mo[lspace][form=postfix]")) brackets--;
    const isShort = brackets > 0 && groups.at(-1).length < 12;
    if (node.matches("mo[form=infix], mspace[width$='1em'], mspace[width='2em']") && !isShort) groups.push([]);
  }
  // The empty row keeps the spaces round an operator that stands alone.
  const line = (group) => mathNode("math", { displaystyle: Boolean(isDisplay) }, mathRow([]), ...group, mathNode("mi", {}));
  return groups.filter((group) => group.length).flatMap((group) => [line(group), element("wbr")]);
}

// Aligned equations become a table of the page's own, whose cells can break.
function equations(table) {
  const cell = (node) => element("span", { className: node.getAttribute("class") }, ...breakable([...node.children], true));
  const rows = [...table.children].map((row) => element("span", {}, ...[...row.children].map(cell)));
  return element("span", { className: "equations" }, ...rows);
}

// Gives null for LaTeX that cannot be read.
function formulaNode(latex, isDisplay) {
  let nodes;
  try {
    nodes = new LatexReader(latex).whole();
  } catch (error) {
    if (error instanceof SyntaxError) return null;
    throw error;
  }
  if (!nodes.length) return null;
  const isEquations = nodes.length === 1 && nodes[0].matches(".equations");
  const content = isEquations ? [equations(nodes[0])] : breakable(nodes, isDisplay);
  return element("span", { className: isDisplay ? "formula display" : "formula" }, ...content);
}
