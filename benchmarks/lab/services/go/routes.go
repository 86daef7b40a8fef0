package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const signingKeys = 10

var routes = map[string]map[string]http.HandlerFunc{
	"accounts":        {"GET /session": session, "GET /profiles/{user}": profile},
	"inventory":       {"GET /stock/{product}": stock, "POST /reservations": reserve},
	"recommendations": {"GET /suggestions": suggest},
}

// session checks a token of the form USER.SIGNATURE. The user's number chooses the key that signed it.
func session(w http.ResponseWriter, r *http.Request) {
	user, signature, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
	number, _ := strconv.Atoi(user)
	key := fmt.Sprint("key-", number%signingKeys)
	if float64(number%signingKeys) < size("unauthorized")*signingKeys {
		key += "-rotated"
	}
	signer := hmac.New(sha256.New, []byte(key))
	signer.Write([]byte(user))
	if !hmac.Equal([]byte(signature), []byte(hex.EncodeToString(signer.Sum(nil)))) {
		slog.WarnContext(r.Context(), "Token rejected", "error", "signature is invalid")
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	work(1)
	fmt.Fprintf(w, `{"user":%d}`, number)
}

func profile(w http.ResponseWriter, r *http.Request) {
	work(8)
	slog.InfoContext(r.Context(), "Profile read")
	fmt.Fprintf(w, `{"name":%q}`, "Shopper "+r.PathValue("user"))
}

func stock(w http.ResponseWriter, _ *http.Request) {
	shelves := []int{12, 40, 7}
	shelf := rand.IntN(len(shelves))
	if strikes("bad_release") {
		shelf = len(shelves)
	}
	work(2)
	fmt.Fprintf(w, `{"left":%d}`, shelves[shelf])
}

func reserve(w http.ResponseWriter, r *http.Request) {
	work(4)
	if strikes("retry_storm") {
		slog.WarnContext(r.Context(), "Reservation refused", "error", "too many pending writes")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	slog.InfoContext(r.Context(), "Stock reserved")
	fmt.Fprint(w, `{}`)
}

func suggest(w http.ResponseWriter, r *http.Request) {
	model := "model.bin"
	if strikes("breaker") {
		model = "model-next.bin"
	}
	if _, err := os.ReadFile(model); err != nil {
		slog.ErrorContext(r.Context(), "Cannot load the ranking model", "error", err)
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	work(6)
	product := 1 + rand.IntN(200)
	left, err := get(r.Context(), "inventory", fmt.Sprint("/stock/", product))
	if err != nil {
		slog.WarnContext(r.Context(), "Suggesting without stock levels", "error", err)
		left = []byte("null")
	}
	fmt.Fprintf(w, `{"product":%d,"stock":%s}`, product, left)
}

// work stands for a handler's own storage, which takes about so many milliseconds.
func work(milliseconds float64) {
	time.Sleep(time.Duration(milliseconds * (0.5 + rand.ExpFloat64()/2) * float64(time.Millisecond)))
}
