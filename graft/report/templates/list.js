// The list of problems. Only the rows in view exist, so it scrolls at any length.
const TALLEST_LIST = 8e6; // pixels; browsers cut a taller element short
const PREVIEW = 120; // characters

class ProblemList {
  // `onChoose` is given a problem, and whether a key chose it.
  constructor(node, onChoose) {
    Object.assign(this, { node, onChoose, problems: [], patterns: [], at: -1, rows: new Map() });
    this.space = node.appendChild(element("div", { role: "presentation" }));
    node.onscroll = () => this.draw();
    node.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.draw()).observe(node);
  }

  get rowHeight() {
    return 3.25 * parseFloat(getComputedStyle(document.documentElement).fontSize);
  }

  // How many pixels of rows pass for each pixel that is scrolled. It is 1 unless the list is very long.
  get gearing() {
    const { clientHeight } = this.node;
    const height = this.problems.length * this.rowHeight;
    return height > TALLEST_LIST ? (height - clientHeight) / (TALLEST_LIST - clientHeight) : 1;
  }

  show(problems, patterns) {
    Object.assign(this, { problems, patterns, at: -1, rows: new Map() });
    this.space.replaceChildren();
    this.space.style.height = `${Math.min(problems.length * this.rowHeight, TALLEST_LIST)}px`;
    this.node.scrollTop = 0;
    this.draw();
  }

  // Marks a problem as the open one, and scrolls to it if it is in the list.
  mark(problem) {
    const { node, rowHeight, gearing } = this;
    this.at = this.problems.indexOf(problem);
    const top = this.at * rowHeight;
    const shownTop = node.scrollTop * gearing;
    if (this.at >= 0 && top < shownTop) node.scrollTop = top / gearing;
    else if (top + rowHeight > shownTop + node.clientHeight) node.scrollTop = (top + rowHeight - node.clientHeight) / gearing + 1;
    this.draw();
  }

  draw() {
    const { node, rowHeight, rows } = this;
    const shownTop = node.scrollTop * this.gearing;
    const first = Math.max(Math.floor(shownTop / rowHeight) - 8, 0);
    const end = Math.min(Math.ceil((shownTop + node.clientHeight) / rowHeight) + 8, this.problems.length);
    for (const [at, row] of rows) {
      if (at >= first && at < end) continue;
      row.remove();
      rows.delete(at);
    }
    for (let at = end - 1; at >= first; at--) {
      if (!rows.has(at)) rows.set(at, this.space.insertBefore(this.row(at), rows.get(at + 1) ?? null));
      rows.get(at).style.top = `${at * rowHeight - shownTop + node.scrollTop}px`;
      rows.get(at).ariaSelected = at === this.at;
    }
    node.setAttribute("aria-activedescendant", rows.get(this.at)?.id ?? "");
  }

  row(at) {
    const problem = this.problems[at];
    const reading = { source: true, patterns: this.patterns };
    // The preview begins near the first word that the search found.
    const found = this.patterns.length ? problem.question.search(this.patterns[0]) : -1;
    const start = found > 24 ? Math.max(problem.question.lastIndexOf(" ", found - 8) + 1, found - 20) : 0;
    const preview = (start ? "…" : "") + problem.question.slice(start, start + PREVIEW);
    const properties = { id: `row-${at}`, className: "problem", role: "option", ariaPosInSet: at + 1, ariaSetSize: this.problems.length };
    const name = element("span", { className: "id", title: problem.id }, typeset(problem.id, reading, [], []));
    const row = element("div", properties, name, badge(problem), element("small", {}, typeset(preview, reading, [], [])));
    row.onclick = () => this.onChoose(problem, false);
    return row;
  }

  press(event) {
    const page = Math.max(Math.floor(this.node.clientHeight / this.rowHeight), 1);
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (!move || event.altKey || event.metaKey || !this.problems.length) return;
    event.preventDefault();
    const at = Math.min(Math.max(this.at + move, 0), this.problems.length - 1);
    if (at !== this.at) this.onChoose(this.problems[at], true);
  }
}
