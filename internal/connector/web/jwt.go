package web

import (
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"tranche/internal/job"
)

// Sign returns a JWT, which it hides from messages. An RSA key signs by the given method, and an EC key by that of its curve.
func (c *Client) Sign(privateKey string, method jwt.SigningMethod, keyID string, claims jwt.MapClaims) (string, error) {
	pem := []byte(strings.ReplaceAll(privateKey, `\n`, "\n")) // as a key is kept in a one-line variable
	var key any
	if rsaKey, err := jwt.ParseRSAPrivateKeyFromPEM(pem); err == nil {
		key = rsaKey
	} else if ecKey, err := jwt.ParseECPrivateKeyFromPEM(pem); err == nil {
		key, method = ecKey, map[int]jwt.SigningMethod{256: jwt.SigningMethodES256, 384: jwt.SigningMethodES384, 521: jwt.SigningMethodES512}[ecKey.Params().BitSize]
	}
	if key == nil || method == nil {
		return "", job.Errorf(0, "private_key must be the text of an RSA or EC private key in PEM, without a passphrase")
	}
	token := jwt.NewWithClaims(method, claims)
	if keyID != "" {
		token.Header["kid"] = keyID
	}
	signed, err := token.SignedString(key)
	c.env.Vault.Hide(signed)
	return signed, err
}
