// Points on any frame. Until they are saved, the browser keeps them, with each state that undo can go back to.
const mending = { verdict: null, whole: null, warnedOf: null, ring: false };
const states = () => stored(`points ${view.clip}`) ?? [];
const points = () => states().at(-1) ?? show.facts.points;
const signature = (some) => some.map(({ frame, kind, x, y }) => [frame, kind, x, y].join()).sort().join(" ");
const isUnsaved = () => Boolean(show.facts) && signature(points()) !== signature(show.facts.points);
const wholeDraft = () => (view.mend && mending.whole?.draft) || null;
const CUT = "A hint seems to cut into the person. Undo it with U, or click the point to remove it.";

function setStates(next) {
  pause();
  store(`points ${view.clip}`, next.slice(-200));
  store(`saved ${view.clip}`, signature(show.facts.points));
  mending.whole = mending.warnedOf = null;
  listPoints();
  drawMarks();
  drawTimeline();
  draw();
}
const setPoints = (next) => setStates([...(states().length ? states() : [show.facts.points]), next]);
const remove = (index) => setPoints(points().toSpliced(index, 1));

// With nothing unsaved here, a file that was changed elsewhere is the latest state.
function followSaved() {
  if (!states().length) return;
  const wasClean = signature(points()) === stored(`saved ${view.clip}`);
  if (wasClean && isUnsaved()) store(`points ${view.clip}`, [...states(), show.facts.points]);
  store(`saved ${view.clip}`, signature(show.facts.points));
}

function mark(kind, { x, y }) {
  if (!shape()) return;
  const pixel = (share, side) => Math.min(Math.floor(share * side), side - 1);
  remember({ x, y });
  setPoints([...points(), { kind, x: pixel(x, shape().width), y: pixel(y, shape().height), frame: view.frame }]);
}

function undoPoint() {
  if (states().length < 2) return say("Nothing to undo.");
  const [before, after] = states().slice(-2).map((some) => some.map((point) => JSON.stringify(point)));
  const changed = after.find((point) => !before.includes(point)) ?? before.find((point) => !after.includes(point));
  if (changed) remember({ frame: Math.min(JSON.parse(changed).frame, shape().frames - 1) });
  setStates(states().slice(0, -1));
}

function removeNearest() {
  const apart = ({ x, y, frame }) =>
    frame === view.frame ? Math.hypot(x - view.x * shape().width, y - view.y * shape().height) : Infinity;
  const nearest = Math.min(...points().map(apart));
  if (nearest === Infinity) return say("This frame has no point.");
  remove(points().map(apart).indexOf(nearest));
}

function placed(element, x, y) {
  Object.assign(element.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  return element;
}

function drawMarks() {
  for (const pane of panes) {
    const marks = (view.mend ? points() : []).flatMap(({ kind, x, y, frame }, index) => {
      if (frame !== view.frame) return [];
      const onclick = (event) => (event.stopPropagation(), remove(index));
      const element = make("span", { className: `point ${kind}`, title: `${kind}: click to remove`, onclick });
      return placed(element, (x + 0.5) / shape().width, (y + 0.5) / shape().height);
    });
    const ring = view.mend || mending.ring ? [placed(make("span", { className: "cursor" }), view.x, view.y)] : [];
    $(".marks", pane).replaceChildren(...marks, ...ring);
  }
}

function listPoints() {
  const chips = points().map(({ kind, x, y, frame }, index) => {
    const chip = make("span", { className: kind });
    chip.append(
      make("button", { textContent: `${kind} at ${x}, ${y} in frame ${frame}`, onclick: () => goTo(frame) }),
      make("button", { textContent: "×", ariaLabel: "Remove this point", onclick: () => remove(index) }),
    );
    return chip;
  });
  const state = isUnsaved() ? "Not saved yet:" : chips.length ? "Saved:" : "No points yet.";
  const others = show.facts.others.length ? `Its other hints stay: ${show.facts.others.join(", ")}.` : "";
  $("#points").replaceChildren(make("b", { textContent: state }), ...chips, others);
  $("#save").textContent = mending.warnedOf ? "Save anyway" : "Save hints";
  $("#withdraw").disabled = !show.facts.hasHints && !chips.length;
}

async function preview(name, frame) {
  const query = { layer: name, ground: view.ground, draft: JSON.stringify(points()) };
  const response = await ask(`clips/${view.clip}/previews/${frame}`, query);
  mending.verdict = JSON.parse(response.headers.get("X-Verdict"));
  $("#cut").textContent = view.mend && mending.verdict.cuts ? CUT : "";
  return response.blob();
}

// Playing needs the whole clip keyed, which gives the very matte that the next build will make.
async function keyWhole() {
  if (mending.whole) return;
  const [draft, opened] = [JSON.stringify(points()), show.facts];
  say("Keying the whole clip with these hints…", 600);
  const facts = await askJson(`clips/${view.clip}`, { draft });
  if (opened !== show.facts || draft !== JSON.stringify(points())) return say("");
  mending.whole = { draft, facts };
  say(`With these hints, confidence ${rounded(facts.verdict.confidence)}: ${facts.verdict.reason}.`, 6);
  drawTimeline();
}

function toggleMend() {
  if (!show.facts?.canMend) return say("This clip has no matte to mend.");
  pause();
  if (view.mend && isUnsaved()) say("The points are kept here, but a build will not use them until you save.", 6);
  $("#cut").textContent = "";
  change({ mend: !view.mend });
}

async function afterSaving({ download }, words) {
  if (download) {
    make("a", { href: URL.createObjectURL(new Blob([download.text])), download: download.file }).click();
    return say(`Put the file in ${download.folder}, named exactly ${download.file}, and segment again.`, 30);
  }
  await refresh();
  await watch(view.clip);
  say(words, 5);
}

async function saveHints() {
  const given = signature(points());
  const answer = await askJson(`clips/${view.clip}/hints`, {}, "PUT", { points: points(), anyway: mending.warnedOf === given });
  mending.warnedOf = answer.cuts ? given : null;
  if (!answer.cuts) return afterSaving(answer, "Hints saved. The next build keys this clip again.");
  listPoints();
  throw new Error("Not saved: a hint seems to cut into the person. Save again if you mean it.");
}

async function withdrawHints() {
  const answer = await askJson(`clips/${view.clip}/hints`, {}, "DELETE");
  setPoints([]);
  await afterSaving(answer, "Hints withdrawn. The next build keys this clip without them.");
}
