// One problem: its question, what is known of it, its history, its chains and its twins.
const KEY_TO_MARKS = "Choose the chains to read. ✓ is right, and each answer is highlighted.";

function badge(problem) {
  const [verdict] = problem.tags.verdict;
  const node = element("span", { className: "badge" }, verdict);
  node.dataset.verdict = verdict;
  return node;
}

function twinSummary(twin, { chains, step }) {
  const deciding = chains.find((chain) => chain.arm === manifest.twinArm);
  const right = `${chains.filter((chain) => chain.right).length} of ${counted(chains.length, "chain")} right`;
  const remarks = [
    deciding ? statusOf(deciding) : chains.length ? right : "not run",
    deciding && chains.length > 1 && `by ${deciding.arm}, with ${right}`,
    step !== undefined && `at step ${step}`,
    manifest.baselines.includes(twin.rewrite) && "(a baseline, so it is not counted)",
  ];
  return element("summary", {}, `${twin.rewrite}: ${remarks.filter(Boolean).join(" ")} `, element("span", { className: "quiet" }, twin.id));
}

// `choices` is the part of the URL that says what is open, and `onChange` is told when the reader changes it.
function twinView(twin, loaded, reading, choices, onChange) {
  const content = element("div");
  const node = element("details", { className: "twin", open: choices.twins.has(twin.id) }, twinSummary(twin, loaded), content);
  const fill = () => {
    const onChoose = (arms) => {
      choices.twins.set(twin.id, arms);
      onChange();
    };
    const question = element("div", { className: "text" }, typeset(twin.question, reading));
    content.replaceChildren(question, chainsView(loaded.chains, { reading, chosen: choices.twins.get(twin.id), onChoose }));
  };
  if (node.open) fill();
  node.firstChild.onclick = (event) => {
    event.preventDefault();
    node.open = !choices.twins.delete(twin.id);
    if (node.open) {
      choices.twins.set(twin.id, null);
      fill();
      reveal(node);
    }
    onChange();
  };
  return node;
}

async function problemView(problem, reading, choices, { onChange, onStep }) {
  const own = await loadChains(problem, problem.key, choices.step);
  const twins = [];
  for (const twin of problem.twins ?? []) {
    twins.push(twinView(twin, await loadChains(problem, twin.key, choices.step), reading, choices, onChange));
  }
  const golds = problem.golds.flatMap((gold, at) => [at ? " or " : "", typesetValue(gold, reading)]);
  const majority = problem.majority ? [". ", element("strong", {}, "Commonest answer: "), typesetValue(problem.majority, reading)] : [];
  const facts = factsOf(problem).map((fact) => element("li", {}, fact));
  const hasGreedy = own.chains.length > 1 && own.chains.some((chain) => chain.arm === "greedy");
  const isAnotherStep = own.visits && choices.step && String(own.step) !== choices.step;
  const onChoose = (arms) => {
    choices.chains = arms;
    onChange();
  };
  return [
    element("h3", {}, typeset(problem.id, { ...reading, source: true }), badge(problem)),
    element("div", { className: "text question" }, typeset(problem.question, reading)),
    element("p", {}, element("strong", {}, "Gold: "), ...golds, ...majority),
    ...(own.visits ? [quiet(`Its verdict, cause and rate are those of its last visit, at step ${own.visits.at(-1).step}.`)] : []),
    element("ul", { className: "facts" }, ...facts),
    ...(isAnotherStep ? [element("p", { className: "lacking" }, `It was not visited at step ${choices.step}.`)] : []),
    ...(own.visits ? visitsView(problem, own, onStep) : []),
    element("div", { className: "quiet" }, KEY_TO_MARKS, hasGreedy ? " ▶ marks where a chain leaves greedy." : ""),
    chainsView(own.chains, { reading, chosen: choices.chains, onChoose }),
    ...(twins.length ? [element("h4", {}, "Twins: rewrites that keep the answer")] : []),
    ...twins,
  ];
}
