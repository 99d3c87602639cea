// Moving thumbnails, the chosen card, and decisions.
const STRIP_FRAMES = 16;
const strips = { waiting: new Set(), loading: 0 };
const cardOf = (id) => [...$("#cards").children].find((element) => element.dataset.id === id);
const inSight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) strips.waiting[isIntersecting ? "add" : "delete"](target);
    loadStrips();
  },
  { rootMargin: "400px" },
);

// Two at a time, and none behind the viewer, which needs the server more.
function loadStrips() {
  for (const element of strips.waiting) {
    if (strips.loading >= 2 || view.open) return;
    strips.waiting.delete(element);
    inSight.unobserve(element);
    if (!element.isConnected) continue;
    strips.loading++;
    loadStrip(element).finally(() => (strips.loading--, loadStrips()));
  }
}

async function loadStrip(element) {
  try {
    const blob = await (await ask(`clips/${element.dataset.id}/strip`)).blob();
    const [strip, image] = [make("div", { className: "strip" }), make("img", { src: URL.createObjectURL(blob), alt: "" })];
    await image.decode().finally(() => URL.revokeObjectURL(image.src));
    strip.style.setProperty("--shape", image.naturalWidth / STRIP_FRAMES / image.naturalHeight);
    strip.append(image);
    $(".pictures", element).replaceChildren(strip);
  } catch (error) {
    Object.assign($(".pictures", element), { textContent: "No picture", title: error.message });
  }
}

function furnish(element, clip) {
  element.tabIndex = 0;
  element.onclick = () => inTurn(() => watch(clip.id));
  element.onfocus = () => view.open || remember({ clip: clip.id });
  inSight.observe(element);
}

function choose(id) {
  if (!list.clips.has(id)) return;
  if (!list.matches.includes(id)) filter(view.start, id);
  const place = list.matches.indexOf(id);
  if (!cardOf(id)) showFrom(place - (place % list.length));
  if (view.open) return id === view.clip ? undefined : watch(id);
  remember({ clip: id });
  cardOf(id).focus();
}

function move(step) {
  const place = list.matches.indexOf(view.clip);
  return choose(list.matches[place < 0 ? view.start : clamp(place + step, 0, list.matches.length - 1)]);
}

// Cards stay where they are until the filter changes, so that a decision does not pull the next one away.
function update(listing) {
  if (!listing) return;
  const before = list.clips;
  take(listing);
  if (before.size !== list.clips.size || list.matches.some((id) => !list.clips.has(id))) filter(view.start, view.clip);
  const isRemade = (id) => ["matte", "status"].some((key) => before.get(id)?.[key] !== list.clips.get(id)[key]);
  for (const element of $("#cards").children) {
    const clip = list.clips.get(element.dataset.id);
    element.className = clip.status;
    label(element, clip);
    if (isRemade(clip.id)) inSight.observe(element);
  }
  if (!view.open) return;
  if (!list.clips.has(view.clip)) return closeViewer();
  const wasIn = before.get(view.clip)?.isIn;
  if (isRemade(view.clip) || (!wasIn && list.clips.get(view.clip).isIn)) return watch(view.clip);
  label($("#viewer"), list.clips.get(view.clip));
}
const refresh = async () => update(await askJson("clips", { since: list.version }));

const send = async (id, decision, matte) => update(await askJson(`clips/${id}/decision`, {}, "PUT", { decision, matte }));

async function decide(decision) {
  if (!view.open && !cardOf(view.clip)) return move(0); // Never a clip that is not in view.
  const clip = list.clips.get(view.clip);
  if (decision === "accept" && view.open && isUnsaved()) {
    throw new Error("This clip has points that are not saved. Save or undo them first (M).");
  }
  await send(clip.id, decision, clip.matte);
  store("decisions", [...(stored("decisions") ?? []).slice(-999), [clip.id, clip.decision, clip.matte]]);
  const isLast = decision && clip.id === list.matches.at(-1);
  say(`${clip.name}: ${list.clips.get(clip.id).standing}.${isLast ? " That was the last clip." : ""}`);
  if (decision) await move(1);
}

async function undoDecision() {
  const history = (stored("decisions") ?? []).filter(([id]) => list.clips.has(id));
  if (!history.length) return say("Nothing to undo. C clears this clip's decision.");
  const [id, decision, matte] = history.pop();
  const hasLapsed = decision === "accept" && matte !== list.clips.get(id).matte;
  await send(id, hasLapsed ? null : decision, matte);
  store("decisions", history);
  say(`Undone. ${list.clips.get(id).name}: ${list.clips.get(id).standing}.`);
  await choose(id);
}
