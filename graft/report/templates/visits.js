// A problem's history: one bar for each visit, which opens that step's chains.
function historySentence(visits, fates) {
  const graded = visits.filter((visit) => visit.samples);
  const solving = graded.find((visit) => visit.right);
  if (!graded.length) return "None of its visits has a graded sample.";
  if (!solving) return `No sample was right in ${counted(graded.length, "visit")}.`;
  const sentences = [
    solving === graded[0] ? "It was solved at its first visit." : `It was zero at first, and first solved at step ${solving.step}.`,
    fates.includes("zero-again") && "It was zero at its last visit.",
    fates.includes("improved") && "It improved by more than chance explains.",
    fates.includes("forgotten") && "It was forgotten: it fell by more than chance explains.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function visitButton({ step, samples, right }, isOpen) {
  const bar = element("span", { className: "bar" }, element("span"));
  bar.firstChild.style.height = `${samples ? (100 * right) / samples : 0}%`;
  const properties = { ariaPressed: isOpen, ariaLabel: `Step ${step}: ${right} of ${counted(samples, "sample")} right` };
  return element("button", properties, `${right}/${samples}`, bar, element("small", {}, String(step)));
}

function visitsView(problem, { visits, step }, onChoose) {
  const buttons = visits.map((visit) => {
    const button = visitButton(visit, visit.step === step);
    button.onclick = () => onChoose(visit.step);
    return button;
  });
  return [
    element("h4", {}, "In training"),
    element("p", { className: "fate" }, historySentence(visits, problem.tags.fate ?? [])),
    quiet("Each bar is one visit, with its right samples above and its step below. Choose one to read its chains."),
    buttonGroup("Steps", "visits", buttons, buttons[visits.findIndex((visit) => visit.step === step)]),
    element("h4", {}, `Chains at step ${step}`),
  ];
}
