// A certified OpenID provider, set to demand PKCE and to revoke a grant whose refresh token is used twice.
import Provider from "oidc-provider";

const [port, redirectUri, clientSecret] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "skerry",
      client_secret: clientSecret,
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "client_secret_post",
    },
  ],
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email"] },
  conformIdTokenClaims: false, // the ID token has the email too
  findAccount: (context, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.test` }) }),
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  // Under a minute, so that every use finds the token due for a refresh.
  ttl: { AccessToken: 55 },
});
provider.listen(Number(port), "127.0.0.1", () => console.log("listening"));
