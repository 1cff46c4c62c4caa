// One problem's chains, side by side, with the buttons that choose among them. It needs nothing of the page round it.
const OPEN_AT_FIRST = 3;
const FOLD_FROM = 7; // arms of one role
const STOPS = { length: "cut off", loop: "ended in a loop" };
const FOLDS = {
  null: ["null arm", "random directions, which show what any edit of that size does"],
  measure: ["measuring arm", "they estimate a rate, and are no tries"],
};

// `arms` maps an arm's name to its {colour, role}.
function unpackChain([arm, text, stop, outcome, right, answer, answerSource, sourceRight], arms = new Map()) {
  const differs = right !== null && sourceRight !== null && right !== sourceRight;
  return { arm, text, stop, outcome, right, answer, answerSource, sourceRight, differs, ...arms.get(arm) };
}

function statusOf(chain, greedy) {
  const remarks = [
    chain.outcome?.replaceAll("_", " ") ?? "not graded",
    STOPS[chain.stop],
    greedy && chain !== greedy && chain.text === greedy.text && "same as greedy",
    chain.answerSource === "last_sentence" && "read from the last sentence",
    chain.differs && `but the source calls it ${chain.sourceRight ? "right" : "wrong"}`,
  ];
  return remarks.filter(Boolean).join(", ");
}

// Marks what a chain shares with greedy, and the first word that differs.
function departureMarks(text, greedy) {
  let shared = 0;
  while (shared < text.length && text[shared] === greedy[shared]) shared++;
  const isInsideWord = (at) => /^(?:\w\w|[\ud800-\udbff][^])$/.test(text.slice(at - 1, at + 1));
  while (shared > 0 && isInsideWord(shared)) shared--;
  const { length } = /^(?:\w+|[^]?)/u.exec(text.slice(shared, shared + 40))[0];
  return [
    { start: 0, end: shared, name: "shared" },
    { start: shared, end: shared + length, name: "departs" },
  ];
}

// Marks the last box, or else the last place where the answer stands alone.
function answerMarks({ text, answer, answerSource }) {
  const box = answerSource === "box" ? Math.max(...["\\boxed", "\\fbox"].map((name) => text.lastIndexOf(name))) : -1;
  const boxEnd = box < 0 ? -1 : afterClosingBrace(text, box + 1);
  if (boxEnd >= 0) return [{ start: box, end: boxEnd, name: "answer" }];
  // The grader drops separators and marks, so the search does too.
  const kept = /[^\s,*$\\]/g;
  const wanted = (answer?.match(kept) ?? []).slice(0, 80).join("");
  if (!wanted) return [];
  const from = Math.max(text.length - 20000, 0);
  const places = [...text.slice(from).matchAll(kept)].map((match) => from + match.index);
  const compact = places.map((place) => text[place]).join("");
  for (let at = compact.lastIndexOf(wanted); at >= 0; at = at ? compact.lastIndexOf(wanted, at - 1) : -1) {
    const [start, end] = [places[at], places[at + wanted.length - 1] + 1];
    const isPartOfMore = /(?:[\w.]|\d,)$/.test(text.slice(Math.max(start - 2, 0), start)) || /^(?:\w|[.,]\d)/.test(text.slice(end, end + 2));
    if (!isPartOfMore) return [{ start, end, name: "answer" }];
  }
  return [];
}

function chainCard(chain, greedy, reading) {
  const departure = greedy && chain !== greedy ? departureMarks(chain.text, greedy.text) : [];
  const text = chain.text ? typeset(chain.text, reading, [...departure, ...answerMarks(chain)]) : element("em", { className: "quiet" }, "empty");
  const answer = chain.answer ? [": ", typesetValue(chain.answer, reading)] : [];
  const card = element(
    "div",
    { className: "chain" },
    element("h4", {}, chain.arm),
    element("p", { className: chain.right ? "right" : "quiet" }, statusOf(chain, greedy), ...answer),
    element("div", { className: "text" }, text),
  );
  card.style.borderTopColor = chain.colour ?? "";
  return card;
}

// Opens greedy, the arm that a filter names, the chain that a search fits best, and then the disputed and the right ones.
function firstToOpen(chains, { patterns, arm }) {
  const hits = chains.map((chain) => patterns.filter((pattern) => pattern.test(chain.text)).length);
  const most = hits.reduce((a, b) => Math.max(a, b));
  const fittest = most ? chains[hits.indexOf(most)] : null;
  const rank = (chain) => {
    if (chain.arm === "greedy") return 0;
    if (chain.arm === arm || chain === fittest) return 1;
    if (chain.role) return 5;
    return chain.differs ? 2 : chain.right ? 3 : 4;
  };
  const ranked = [...chains].sort((a, b) => rank(a) - rank(b));
  return ranked.slice(0, OPEN_AT_FIRST).map((chain) => chain.arm);
}

// `chosen` names the arms to open. `onChoose` is told each new choice.
function chainsView(chains, { reading = PLAIN_READING, chosen = null, onChoose = () => {} } = {}) {
  if (!chains.length) return quiet("It has no chains yet.");
  const greedy = chains.find((chain) => chain.arm === "greedy");
  const cards = element("div", { className: "chains" });
  const open = new Map(); // each open arm's card
  const show = (chain) => open.set(chain.arm, cards.appendChild(chainCard(chain, greedy, reading)));
  for (const arm of new Set(chosen ?? firstToOpen(chains, reading))) {
    const chain = chains.find((chain) => chain.arm === arm);
    if (chain) show(chain);
  }

  function toggle(chain) {
    const label = chain.arm + (chain.right ? " ✓" : "") + (chain.differs ? " ≠" : "");
    const properties = { className: chain.right ? "right" : "", ariaPressed: open.has(chain.arm), title: statusOf(chain, greedy) };
    const button = element("button", properties, label);
    button.onclick = () => {
      open.get(chain.arm)?.remove();
      if (!open.delete(chain.arm)) show(chain);
      button.ariaPressed = open.has(chain.arm);
      onChoose([...open.keys()]);
      if (open.has(chain.arm)) reveal(open.get(chain.arm));
    };
    return button;
  }

  const folds = [];
  let unfolded = chains;
  for (const [role, [noun, meaning]] of Object.entries(FOLDS)) {
    const members = chains.filter((chain) => chain.role === role);
    if (members.length < FOLD_FROM) continue;
    unfolded = unfolded.filter((chain) => chain.role !== role);
    const right = members.filter((chain) => chain.right).length;
    const summary = element("summary", {}, `${right} of ${counted(members.length, noun)} right (${meaning})`);
    const properties = { className: "fold", open: members.some((chain) => open.has(chain.arm)) };
    folds.push(element("details", properties, summary, buttonGroup(`${noun}s`, "arms", members.map(toggle))));
  }
  const needsButtons = chains.length > 1 || !open.size;
  return element("div", {}, ...(needsButtons ? [buttonGroup("Chains", "arms", unfolded.map(toggle))] : []), ...folds, cards);
}
