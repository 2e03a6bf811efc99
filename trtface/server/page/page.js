// The live page. Whatever comes from the server is set as text, and never as HTML.
import { enableZoneDrawing, outline } from "./zone.js";

const WAITING = { starting: "Waiting for the first frame", stalled: "No frames are coming", offline: "No connection" };
const $ = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
const counted = new Intl.NumberFormat("en", { notation: "compact" });
const cards = [], shots = new Map();
let run = null, token = sessionStorage.getItem("token");

async function get(path) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw response;
  return response;
}

async function setPicture(image, blob) {
  const old = image.src;
  image.src = URL.createObjectURL(blob);
  await image.decode().finally(() => URL.revokeObjectURL(old));
}

function faceBox({ box: [x1, y1, x2, y2], id }, width, height) {
  const box = document.createElement("div"), percent = (part, whole) => `${(100 * part) / whole}%`;
  box.className = y1 < 0.08 * height ? "face high" : "face";
  Object.assign(box.style, {
    left: percent(x1, width), top: percent(y1, height), width: percent(x2 - x1, width), height: percent(y2 - y1, height),
  });
  box.appendChild(document.createElement("span")).textContent = id;
  return box;
}

async function showFrame(card, number) {
  const form = await (await get(`sources/${number}/view`)).formData();
  const { width, height, faces } = JSON.parse(form.get("faces"));
  await setPicture($("img", card), form.get("frame"));
  $(".picture", card).style.setProperty("--shape", width / height);
  $(".zones", card).setAttribute("viewBox", `0 0 ${width} ${height}`);
  $(".faces", card).replaceChildren(...faces.map((face) => faceBox(face, width, height)));
  $("img", card).hidden = $(".toggle", card).disabled = false;
}

// One request at a time, so a slow connection gets fewer frames and never late ones. A hidden tab asks for none.
async function watch(card, number) {
  for (;;) {
    if (document.hidden || card.dataset.state !== "live") await sleep(0.2);
    else await showFrame(card, number).catch(() => sleep(1));
  }
}

function addCard({ source }, number, zones) {
  const card = $("#sources").appendChild(copyOf("#source"));
  $("h2", card).textContent = source;
  for (const corners of zones) {
    const polygon = document.createElementNS($(".zones", card).namespaceURI, "polygon");
    $(".zones g", card).appendChild(polygon).setAttribute("points", outline(corners).join(" "));
  }
  enableZoneDrawing(card);
  watch(card, number);
  return card;
}

function showSource(card, source) {
  card.dataset.state = $(".state", card).textContent = source.state;
  $(".waiting", card).textContent = WAITING[source.state] ?? "";
  for (const cell of card.querySelectorAll("dd")) {
    const { field } = cell.dataset, value = source[field] ?? null;
    const format = { fps: () => value.toFixed(1), delay_ms: () => `${Math.round(value)} ms` }[field] ?? counted.format;
    cell.textContent = value === null ? "–" : format(value);
  }
}

function shotFigure({ url, id, source, unix_time, duration }) {
  const figure = copyOf("#shot");
  $("b", figure).textContent = `#${id}`;
  $("time", figure).textContent = new Date(1000 * unix_time).toLocaleTimeString([], { hourCycle: "h23" });
  $("span", figure).textContent = `${duration.toFixed(1)} s, ${source.split("/").at(-1) || source}`;
  $("img", figure).alt = figure.title = `Track ${id} of ${source}`;
  get(url).then((response) => response.blob()).then((blob) => setPicture($("img", figure), blob))
    .catch(() => dropShot(url)); // the next status brings it back, if it is still among the latest
  return figure;
}

function dropShot(url) {
  if (shots.has(url)) URL.revokeObjectURL($("img", shots.get(url)).src);
  shots.delete(url);
}

function showShots(status) {
  for (const url of shots.keys()) if (!status.shots.some((shot) => shot.url === url)) dropShot(url);
  for (const shot of status.shots) if (!shots.has(shot.url)) shots.set(shot.url, shotFigure(shot));
  $("#shots").replaceChildren(...status.shots.map((shot) => shots.get(shot.url)));
  $("#no-shots").hidden = shots.size > 0;
  $("#no-shots").textContent = status.blur
    ? "Faces are hidden, so no best shot is shown."
    : "Each person's best picture appears here when they leave.";
}

function show(status) {
  if ((run ??= status.run) !== status.run) return location.reload();
  $("#backend b").textContent = `${status.backend} backend, ${status.precision.toUpperCase()}`;
  $("#backend span").textContent = `Why: ${status.reason}`;
  $("#errors").textContent = status.errors.join("\n");
  $("#errors").hidden = !status.errors.length;
  $("#best").hidden = !($("#no-sources").hidden = status.sources.length > 0);
  const header = token ? ' -H "Authorization: Bearer $TRTFACE_TOKEN"' : "";
  $("#curl").textContent ||= `curl${header} --data-binary @photo.jpg ${new URL("detect", location)}`;
  status.sources.forEach((source, number) => showSource((cards[number] ??= addCard(source, number, status.zones)), source));
  showShots(status);
  $("main").hidden = $("#backend").hidden = false;
}

async function askForToken() {
  $("main").hidden = $("#backend").hidden = true;
  $("#refused").hidden = !token;
  $("#login").hidden = false;
  $("#token").select();
  await new Promise((submitted) => ($("#login").onsubmit = (event) => submitted(event.preventDefault())));
  sessionStorage.setItem("token", (token = $("#token").value.trim()));
  $("#login").hidden = true;
}

for (;;) {
  const answer = document.hidden && run ? null : await get("status").then((response) => response.json()).catch((error) => error);
  if (answer?.status === 401) {
    $("#offline").hidden = true;
    await askForToken();
    continue;
  }
  if (answer?.run) show(answer);
  else if (answer) cards.forEach((card) => showSource(card, { state: "offline" }));
  if (answer) $("#offline").hidden = Boolean(answer.run);
  await sleep(1);
}
