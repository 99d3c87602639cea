// Every button stands for a key, so that the two cannot differ.
const columns = () => getComputedStyle($("#cards")).gridTemplateColumns.split(" ").length;
const after = (options, chosen) => options[(options.indexOf(chosen) + 1) % options.length];
const queued = (change, ...values) => () => inTurn(() => change(...values));

const DECIDING = { a: queued(decide, "accept"), x: queued(decide, "exclude"), c: queued(decide, null), u: queued(undoDecision) };
const LIST_KEYS = {
  ...($("[data-key=a]") ? DECIDING : {}),
  ArrowLeft: queued(move, -1),
  ArrowRight: queued(move, 1),
  ArrowUp: queued(() => move(-columns())),
  ArrowDown: queued(() => move(columns())),
  Enter: queued(() => (cardOf(view.clip) ? watch(view.clip) : move(0))),
  "/": () => $("#filter").focus(),
};
const VIEWER_KEYS = {
  " ": play,
  ArrowLeft: () => goTo(view.frame - 1),
  ArrowRight: () => goTo(view.frame + 1),
  PageUp: () => goTo(view.frame - 10),
  PageDown: () => goTo(view.frame + 10),
  Home: () => goTo(0),
  End: () => goTo(Infinity),
  w: () => goTo((wholeDraft() ? mending.whole.facts : show.facts)?.worst),
  ArrowUp: queued(move, -1),
  ArrowDown: queued(move, 1),
  v: () => shape() && change({ layer: after(layers(), layer()) }),
  g: () => change({ ground: after([...$("#ground").options].map((option) => option.text), view.ground) }),
  "+": () => shape() && zoomTo(2 * zoom()),
  "=": () => VIEWER_KEYS["+"](),
  "-": () => shape() && zoomTo(zoom() / 2),
  0: () => zoomTo(0),
  1: () => zoomTo(1),
  m: queued(toggleMend),
  Escape: () => (view.mend && show.facts ? toggleMend() : closeViewer()),
};
const MEND_KEYS = {
  p: queued(() => mark("person", view)),
  b: queued(() => mark("backdrop", view)),
  k: () => ($("[name=kind]:not(:checked)").checked = true),
  Delete: queued(removeNearest),
  Backspace: queued(removeNearest),
  u: queued(undoPoint),
  s: queued(saveHints),
  r: queued(withdrawHints),
};

function actionOf(key) {
  if (!view.open) return LIST_KEYS[key];
  return (view.mend ? MEND_KEYS[key] : key in DECIDING && LIST_KEYS[key]) || VIEWER_KEYS[key];
}

function nudge(key) {
  if (!shape()) return;
  const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  const { offsetWidth, offsetHeight } = $(".sheet:not([hidden])");
  const step = view.mend ? 12 : 48; // pixels on the screen
  mending.ring = true;
  remember({ x: clamp(view.x + (step * across) / offsetWidth, 0, 1), y: clamp(view.y + (step * down) / offsetHeight, 0, 1) });
  arrange();
}

onkeydown = (event) => {
  const { target } = event;
  let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (target === $("#filter")) return void (["Enter", "Escape", "ArrowDown"].includes(key) && (event.preventDefault(), move(0)));
  if ((event.ctrlKey || event.metaKey) && key === "z" && !event.shiftKey) key = "u";
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  // A control that was reached with Tab keeps its own keys.
  if (target.matches("button, select, [type=radio]") && [" ", "Enter"].includes(key)) return;
  if (target.matches("select, [type=radio]") && key.startsWith("Arrow")) return;
  const action = view.open && event.shiftKey && key.startsWith("Arrow") ? () => nudge(key) : actionOf(key);
  if (!action) return;
  event.preventDefault();
  if (!(event.repeat && /^[a-z ]$/.test(key))) action(); // A key that is held must not decide a row of clips.
};
viewer.onclick = (event) => {
  const control = event.target.closest("button, label.person, label.backdrop");
  if (control?.dataset.key) actionOf(control.dataset.key)?.();
  if (control && event.detail) setTimeout(() => $("#stage").focus());
};
viewer.onchange = (event) => event.target.matches("select:hover") && $("#stage").focus();

startList(120, furnish);
const opened = view.open && list.clips.has(view.clip);
if (opened) inTurn(() => watch(view.clip));
else (remember({ open: false }), cardOf(view.clip)?.focus());
// A build may be running beside this page, or another reviewer.
setInterval(() => document.hidden || inTurn(() => refresh().catch(() => {})), 3000);
