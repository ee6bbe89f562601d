// A browser carries a form's fragment through the redirect, so signing in leads to the page that was asked for.
document.forms[0].action += location.hash;
document.forms[0].token.focus();
