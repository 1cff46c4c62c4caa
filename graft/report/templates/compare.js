// A problem's formulas are typeset when it is first opened, so that a long list loads at once.
for (const problem of document.querySelectorAll(".opened")) {
  const typesetAll = () => {
    for (const node of problem.querySelectorAll(".written")) node.replaceChildren(typeset(node.textContent));
    for (const node of problem.querySelectorAll(".value")) node.replaceChildren(typesetValue(node.textContent));
  };
  problem.addEventListener("toggle", typesetAll, { once: true });
}
