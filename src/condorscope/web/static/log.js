// Keeps a log at its end as it grows, unless the reader has scrolled away.
{
  const box = document.getElementById("log");
  let following = true;
  const toEnd = () => following && box?.scrollTo(0, box.scrollHeight);
  box?.addEventListener("scroll", () => (following = box.scrollHeight - box.scrollTop - box.clientHeight < 30));
  addEventListener("refreshed", toEnd);
  toEnd();
}
