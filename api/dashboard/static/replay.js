// Judge stored parts again under a change that is not saved yet, and list the verdicts that change.
import { post } from "./forms.js";

const POLL_MS = 400;
const counted = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

/** `draft()` gives the change. Call the function that is returned when the outcome is out of date. */
export function allowReplay(form, draft) {
  const panel = document.getElementById("replay");
  const [button, status, list] = ["button", "[role=status]", "ul"].map((each) => panel.querySelector(each));
  let turn = 0;

  function clear() {
    turn += 1;
    status.textContent = status.className = "";
    list.replaceChildren();
    button.disabled = false;
  }

  function show({ replayed, changes, errors }) {
    const passed = changes.filter(({ after }) => after === "pass");
    const escapes = passed.filter(({ defective }) => defective).length;
    status.textContent = [
      `Of ${counted(replayed, "part")}, ${changes.length - passed.length} would newly be rejected and ${passed.length} would newly pass.`,
      escapes ? `That lets through ${counted(escapes, "confirmed defect")}.` : "",
      errors.length ? `${counted(errors.length, "part")} could not be replayed: ${errors[0]}` : "",
    ].join(" ");
    status.className = escapes || errors.length ? "notice warning" : "notice";
    for (const { id, name, before, after, defective } of changes) {
      const link = Object.assign(document.createElement("a"), { href: `/inspections/${id}`, target: "_blank", title: name });
      const picture = Object.assign(new Image(), { loading: "lazy", alt: name, src: `${panel.dataset.inspections}/${id}/thumbnail` });
      link.append(picture, `${before} → ${after}${defective ? ", a confirmed defect" : ""}`);
      list.appendChild(document.createElement("li")).append(link);
    }
  }

  button.onclick = async () => {
    if (!form.reportValidity()) return;
    clear();
    const own = turn;
    button.disabled = true;
    status.textContent = "Replaying…";
    try {
      let job = await post(form, panel.dataset.preview, draft());
      while (own === turn && !job.finished_at) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        const answer = await fetch(`${panel.dataset.jobs}/${job.id}`);
        if (!answer.ok) throw new Error("The server did not answer. Try again.");
        job = await answer.json();
        if (own === turn) status.textContent = `Replaying: ${Math.floor(100 * job.progress)}%`;
      }
      if (own !== turn) return;
      if (!job.result) throw new Error(job.error ?? "The replay was cancelled.");
      show(job.result);
    } catch (error) {
      if (own !== turn) return;
      Object.assign(status, { textContent: error.message, className: "notice warning" });
    }
    button.disabled = false;
  };
  return clear;
}
