// Small helpers for building the page. Text only ever enters it as text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const quiet = (text) => element("p", { className: "quiet" }, text);
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun, plural = `${noun}s`) => `${grouped(number)} ${number === 1 ? noun : plural}`;

// A rare event must not read as 0%, nor a near-certain one as 100%.
function percent(rate) {
  if (rate > 0 && rate < 0.0005) return "<0.1%";
  if (rate < 1 && rate >= 0.9995) return ">99.9%";
  const isNearAnEnd = (rate > 0 && rate < 0.0995) || (rate > 0.99 && rate < 1);
  return `${(100 * rate).toFixed(isNearAnEnd ? 1 : 0)}%`;
}

// A toolbar is one tab stop, and the arrow keys move among its buttons.
function buttonGroup(label, className, buttons, first = buttons[0]) {
  const group = element("div", { className, role: "toolbar", ariaLabel: label }, ...buttons);
  const stopAt = (chosen) => buttons.forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
  group.addEventListener("focusin", (event) => stopAt(event.target));
  group.onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const moves = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: buttons.length - 1 };
    const next = buttons[moves[event.key]];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
  };
  stopAt(first);
  return group;
}

// Scrolls no further than it takes to show the first lines of a node.
function reveal(node) {
  const { top, height } = node.getBoundingClientRect();
  const bottom = top + Math.min(height, innerHeight / 3);
  if (top < 0) scrollBy(0, top - 8);
  else if (bottom > innerHeight) scrollBy(0, bottom - innerHeight + 8);
}
