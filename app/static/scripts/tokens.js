// Display a new token from the response, because the server cannot return it again.

document.addEventListener("request-completed", ({ detail: { token } }) => {
  if (!token) return;
  const link = document.getElementById("secret-link");
  link.value = `${document.documentElement.dataset.base}/sign-in?token=${token}`;
  document.getElementById("secret-token").value = token;
  document.getElementById("secret").hidden = false;
  link.focus();
  link.select();
});
