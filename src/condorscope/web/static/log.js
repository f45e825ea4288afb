// Keeps a log at its end as it grows. While the reader has scrolled up, it is not refreshed, since
// new lines would push out those being read.
{
  // The element is looked up each time, as a log that is still empty or missing has none.
  const log = () => document.getElementById("log");
  const isAtEnd = (box) => !box || box.scrollHeight - box.scrollTop - box.clientHeight < 30;
  let isPaused = false;

  const showState = () => {
    for (const each of document.querySelectorAll("[data-while]")) {
      each.hidden = (each.dataset.while === "paused") !== isPaused;
    }
  };
  const toEnd = () => log()?.scrollTo(0, log().scrollHeight);

  document.addEventListener(
    "scroll",
    (event) => {
      if (event.target !== log()) return;
      isPaused = !isAtEnd(log());
      showState();
    },
    { capture: true },
  );
  document.addEventListener("click", (event) => event.target.id === "follow" && toEnd());
  addEventListener("refreshing", (event) => isPaused && event.preventDefault());
  for (const event of ["refreshed", "resize"]) {
    addEventListener(event, () => {
      if (!isPaused) toEnd();
      showState();
    });
  }
  // The first part of a log is read from its top.
  if (!log()?.hasAttribute("data-from-top")) toEnd();
}
