// Display the result of retraining from the response, because the server does not store it.

document.addEventListener("request-completed", ({ detail: result }) => {
  if (!result.classifier && !result.reader) return;
  const panel = document.getElementById("retrain-result");
  const status = result.saved ? "was retrained" : "was not changed";
  const heading = result.reader
    ? `The reader “${result.reader}” was ${result.saved ? "saved" : "not saved"}`
    : `The classifier “${result.classifier}” ${status}`;
  panel.querySelector("#result-heading").textContent = heading;
  panel.querySelector("#message").textContent = result.message;
  panel.querySelector("#accuracy").hidden = result.after === null;
  for (const output of panel.querySelectorAll("output")) {
    output.value = `${(100 * result[output.name]).toFixed(1)}%`;
  }
  panel.hidden = false;
  panel.focus();
});
