"use strict";
// Everything can be read without this script. It adds the refresh, instant filters and copying.

const REFRESH_MS = 10000;
const SEVERITIES = ["info", "warning", "critical"];
const REPORT_PAGE_SIZE = 50;

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const parameters = () => new URLSearchParams(location.search);
const refreshMode = byId("main").dataset.refresh; // "all" or "status"; undefined in a report

// The daemon's page

/** Make `node` equal to `fresh` in place, so that focus, selections and open menus survive. */
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-current") continue; // these follow the visitor
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  const freshIds = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...node.children]) if (child.id && !freshIds.has(child.id)) child.remove();

  let next = node.firstChild;
  const removeUntil = (end) => {
    while (next !== end) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? byId(child.id) : next?.id ? null : next;
    if (match?.parentNode === node && match.nodeName === child.nodeName) {
      removeUntil(match);
      patch(match, child);
      next = match.nextSibling;
    } else {
      node.insertBefore(child, next);
    }
  }
  removeUntil(null);
}

let latestRequest = 0;

async function refresh() {
  if (document.hidden) return;
  const request = ++latestRequest;
  const url = new URL(refreshMode === "all" ? location.href : byId("main").dataset.status, location);
  url.username = url.password = "";
  let failure = "txmon is not answering";
  try {
    const answer = await fetch(url, { signal: AbortSignal.timeout(REFRESH_MS) });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (request !== latestRequest) return;
    if (answer.status === 401) failure = "Your login has ended";
    if (answer.status === 429) failure = "txmon is too busy to answer";
    if (fresh.getElementById("notices")) {
      const parts = ["masthead", "notices", ...(refreshMode === "all" ? ["content"] : [])];
      for (const id of parts) patch(byId(id), fresh.getElementById(id));
      if (refreshMode === "all") document.title = fresh.title;
      failure = null;
    }
  } catch {
    if (request !== latestRequest) return;
  }
  byId("stale").textContent = failure && `${failure}. What you see is out of date.`;
  document.body.classList.toggle("stale", Boolean(failure));
}

// The report

let reportRoom = REPORT_PAGE_SIZE;

function filterReport() {
  const { server, user, severity, open, since, until } = Object.fromEntries(parameters());
  const panels = all("[data-of-server]");
  const known = panels.some((panel) => panel.dataset.ofServer === server);
  const shown = known ? server : panels[0]?.dataset.ofServer;
  for (const panel of panels) panel.hidden = panel.dataset.ofServer !== shown;

  const incidents = all("details.incident");
  let matches = 0;
  for (const incident of incidents) {
    const data = incident.dataset;
    const match =
      (!server || data.server === server) &&
      (!user || JSON.parse(data.users).includes(user)) &&
      SEVERITIES.indexOf(data.severity) >= SEVERITIES.indexOf(severity) &&
      (open !== "true" || data.status !== "resolved") &&
      (!since || data.lastSeen >= since) &&
      (!until || data.started < until);
    incident.hidden = !match || ++matches > reportRoom;
  }
  const some = matches < incidents.length ? `${matches.toLocaleString("en")} of ` : "";
  const noun = incidents.length === 1 ? "incident" : "incidents";
  byId("matches").textContent = `${some}${incidents.length.toLocaleString("en")} ${noun}`;
  byId("no-match").hidden = matches > 0 || !incidents.length;
  byId("more").hidden = matches <= reportRoom;
}

function showMore() {
  const before = all("details.incident:not([hidden])").length;
  reportRoom += 2 * REPORT_PAGE_SIZE;
  filterReport();
  all("details.incident:not([hidden]) summary")[before].focus();
}

/** Open the incident that the URL's fragment names, by its id or the beginning of it. */
function revealIncident() {
  if (!location.hash.startsWith("#incident-")) return;
  const incident = all("details.incident").find(({ id }) => `#${id}`.startsWith(location.hash));
  if (!incident) return;
  incident.hidden = false;
  incident.open = true;
  incident.scrollIntoView();
  incident.querySelector("summary").focus({ preventScroll: true });
}

// Both. The URL is the only record of the filters, so reload, Back and sharing all keep them.

function setControlsFromUrl() {
  const wanted = parameters();
  for (const form of all("form[data-filters]")) {
    form.reset();
    for (const control of form.elements) {
      if (wanted.has(control.name)) control.value = wanted.get(control.name);
    }
  }
}

async function showUrl() {
  if (refreshMode) await refresh();
  else filterReport();
}

async function applyFilter({ name, value }) {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  url.searchParams.delete("offset");
  if (!refreshMode) url.hash = "";
  history.pushState(null, "", url);
  await showUrl();
  if (name === "server") setControlsFromUrl(); // a report has several such menus
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from plain HTTP beyond loopback.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("change", ({ target }) => {
  if (target.closest("form[data-filters]")) applyFilter(target);
});

document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-filters]")) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  else if (target.matches("#more")) showMore();
  else if (target.closest("a")?.getAttribute("href") === location.hash) revealIncident();
});

addEventListener("popstate", async () => {
  await showUrl();
  setControlsFromUrl();
  revealIncident();
});

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) showUrl();
  setControlsFromUrl();
});

if (refreshMode) {
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
} else if (byId("matches")) {
  filterReport();
  revealIncident();
}
