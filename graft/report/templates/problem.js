// One problem, its chains and its twins. Text only ever enters the page as text nodes.
const { problems, formulas } = JSON.parse(document.getElementById("data").textContent);
const source = document.getElementById("source");
const MARKS = { shared: 1, answer: 2, departs: 4 };

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const unpack = (piece) => (Array.isArray(piece) ? piece : [piece, 0]);
const sourceOf = (content) => (typeof content === "number" ? formulas[content][0] : content);
const plain = (pieces) => pieces.map((piece) => sourceOf(unpack(piece)[0])).join("");

function typeset(pieces) {
  return pieces.map(unpack).map(([content, marks]) => {
    const tree = typeof content === "number" && !source.checked && formulas[content][1];
    const className = Object.keys(MARKS).filter((name) => marks & MARKS[name]).join(" ");
    return tree ? formula(tree, className) : element("span", { className }, sourceOf(content));
  });
}

function badge(problem) {
  const node = element("span", { className: "badge" }, problem.verdict);
  node.dataset.verdict = problem.verdict;
  return node;
}

// A group of buttons is one tab stop, and the arrow keys move within it.
function rove(group, moved = () => {}) {
  group.onkeydown = (event) => {
    const buttons = [...group.children];
    const at = buttons.indexOf(event.target);
    const steps = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1 };
    const next = buttons[{ ...steps, Home: 0, End: buttons.length - 1 }[event.key]];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    for (const button of buttons) button.tabIndex = button === next ? 0 : -1;
    next.focus();
    moved(next);
  };
  return group;
}

function card(chain) {
  const answer = chain.answer ? [": ", ...typeset(chain.answer)] : [];
  const text = chain.text.length ? typeset(chain.text) : [element("em", { className: "quiet" }, "empty")];
  const node = element(
    "div",
    { className: "chain" },
    element("h4", {}, chain.arm),
    element("p", { className: chain.right ? "right" : "quiet" }, chain.status, ...answer),
    element("div", { className: "text" }, ...text),
  );
  node.style.borderTopColor = chain.colour;
  return node;
}

function chainsOf({ chains }) {
  // Open greedy, then the disputed and the right chains, then whatever else there is.
  const rank = (chain) => (chain.arm === "greedy" ? 0 : chain.differs ? 1 : chain.right ? 2 : 3);
  const open = new Set([...chains].sort((a, b) => rank(a) - rank(b)).slice(0, 3));
  const cards = element("div", { className: "chains" }, ...[...open].map(card));
  const toggles = chains.map((chain, at) => {
    const properties = { className: chain.right ? "right" : "", ariaPressed: open.has(chain), title: chain.status };
    const label = chain.arm + (chain.right ? " ✓" : "") + (chain.differs ? " ≠" : "");
    const button = element("button", { ...properties, tabIndex: at ? -1 : 0 }, label);
    button.onclick = () => {
      if (!open.delete(chain)) open.add(chain);
      button.ariaPressed = open.has(chain);
      cards.replaceChildren(...[...open].map(card));
    };
    return button;
  });
  const group = element("div", { className: "arms", role: "toolbar", ariaLabel: "Chains" }, ...toggles);
  return chains.length > 1 ? [rove(group), cards] : [cards];
}

function twinOf(twin, open) {
  const right = twin.chains.filter((chain) => chain.right).length;
  const one = twin.chains.length === 1 && twin.chains[0].status;
  const outcome = one || (twin.chains.length ? `${right} of ${twin.chains.length} right` : "not run");
  return element(
    "details",
    { className: "twin", open },
    element("summary", {}, `${twin.rewrite}: ${outcome} `, element("span", { className: "quiet" }, twin.id)),
    element("div", { className: "text" }, ...typeset(twin.question)),
    ...chainsOf(twin),
  );
}

function described(problem, wanted) {
  fitting.disconnect();
  const majority = problem.majority ? [". ", element("strong", {}, "Commonest answer: "), ...typeset(problem.majority)] : [];
  const key = "Choose the chains to read. ▶ marks where one leaves greedy, and its answer is highlighted.";
  return [
    element("h3", {}, problem.id, badge(problem)),
    element("div", { className: "text question" }, ...typeset(problem.question)),
    element("p", {}, element("strong", {}, "Gold: "), ...typeset(problem.gold), ...majority),
    element("ul", { className: "facts" }, ...problem.facts.map((fact) => element("li", {}, fact))),
    element("div", { className: "quiet" }, key),
    ...chainsOf(problem),
    ...(problem.twins.length ? [element("h4", {}, "Twins: rewrites that keep the answer")] : []),
    ...problem.twins.map((twin) => twinOf(twin, twin.id.toLowerCase() === wanted)),
  ];
}
