// Shows a question or a chain: its formulas typeset, and stretches of it marked.
const MOST_MATCHES = 500; // marked in one text

// A `reading` says how to show text: whether as LaTeX `source`, and which `patterns` of a search to mark. It may name an
// `arm` that the reader is after.
const PLAIN_READING = { source: false, patterns: [] };

function matchesIn(text, patterns) {
  const marks = [];
  for (const pattern of patterns) {
    for (const match of text.matchAll(new RegExp(pattern, "gi"))) {
      if (marks.length >= MOST_MATCHES) break;
      marks.push({ start: match.index, end: match.index + match[0].length, name: "match" });
    }
  }
  return marks;
}

// Each mark is {start, end, name}, and its name becomes a class. A formula is marked whole.
function typeset(text, reading = PLAIN_READING, ownMarks = [], formulas = findFormulas(text)) {
  const marks = [...ownMarks, ...matchesIn(text, reading.patterns)];
  const cuts = [...new Set(marks.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  const shown = document.createDocumentFragment();
  const add = (node, start, end) => {
    const names = marks.filter((mark) => mark.start < end && start < mark.end).map((mark) => mark.name);
    node.classList.add(...names);
    // A stretch may come in several pieces, and only the first bears the sign of a departure.
    if (marks.some((mark) => mark.name === "departs" && mark.start < start)) node.classList.remove("departs");
    if (names.includes("departs")) node.classList.remove("shared");
    shown.append(names.includes("match") ? element("mark", {}, node) : node);
  };
  let at = 0;
  const addText = (until) => {
    for (const end of [...cuts.filter((cut) => at < cut && cut < until), until]) {
      if (end > at) add(element("span", {}, text.slice(at, end)), at, end);
      at = end;
    }
  };
  for (const { start, end, latex, plain, isDisplay } of reading.source ? [] : formulas) {
    const node = plain ? element("span", {}, plain) : formulaNode(latex, isDisplay);
    if (!node) continue;
    addText(start);
    // A displayed formula ends its own line.
    at = isDisplay ? end + /^[ \t]*\n?/.exec(text.slice(end, end + 20))[0].length : end;
    add(node, start, at);
  }
  addText(text.length);
  return shown;
}

// Golds and answers are LaTeX with no delimiters.
function typesetValue(value, reading = PLAIN_READING) {
  const isLatex = value.length < 500 && /[\\^]|\{,\}/.test(value) && !/(?<!\\)\$|\\[[(]/.test(value);
  return isLatex ? typeset(value, reading, [], [{ start: 0, end: value.length, latex: value }]) : typeset(value, reading);
}
