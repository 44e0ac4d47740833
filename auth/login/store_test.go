package login

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestRedisHoldsLittleAndMayFail(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	s := newSite(t, redisAt(t, server))
	s.send(get(authorizeURL("")))
	s.send(get(issuerURL + "/callback?state=a&code=b"))
	s.want(s.refresh("made-up", ""), "invalid_grant")
	if got := server.Do(t, "DBSIZE"); got != "0" {
		t.Errorf("strangers left %s keys", got)
	}
	tokens := s.want(s.refresh(s.signIn().Refresh, ""), "pay refund")
	keys := strings.Fields(server.Do(t, "KEYS", "*"))
	for _, key := range keys {
		if ttl := server.Do(t, "TTL", key); len(keys) != 2 || !strings.HasPrefix(ttl, "259") || strings.Contains(key+server.Do(t, "DUMP", key), "clerk") {
			t.Errorf("%s of %q lasts %s s; want a sealed sign-in and its person's set, for 30 days", key, keys, ttl)
		}
	}

	code, asked := s.code(""), s.begin("")
	server.Do(t, "SAVE")
	server.Stop(t)
	for _, got := range []int{
		s.refresh(tokens.Refresh, "").status, s.redeem(code, "").status, s.revoke(tokens.Refresh, "").status, s.begin("").Code, s.send(asked.form("")).Code,
	} {
		if got != http.StatusServiceUnavailable {
			t.Errorf("without Redis: got status %d, want 503", got)
		}
	}
	if _, ok := s.callerAt(writeURL, tokens.Access); !ok {
		t.Error("an access token needs Redis")
	}
	server.Start(t)
	after := newSite(t, redisAt(t, server), func(o *Options) { o.Provider = s.provider })
	after.want(after.refresh(tokens.Refresh, ""), "pay refund")
}

func TestASignInOnACluster(t *testing.T) {
	t.Parallel()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: testbed.RedisCluster(t, testbed.RedisOptions{}, "any").Addrs()})
	t.Cleanup(func() { _ = client.Close() })
	s := newSite(t, func(o *Options) { o.Redis = client })
	s.want(s.revoke(s.want(s.refresh(s.signIn().Refresh, ""), "pay refund").Refresh, ""), "")
}

// stored is what version 1 left in Redis, with clients, and in a browser.
type stored struct {
	Time                        time.Time
	Redis                       map[string]string
	Cookies                     []*http.Cookie
	Sessions                    map[string]bool
	Callback, Consent           string
	Code, Spent, Refresh, KeyID string
}

func siteOfVersion1(t *testing.T) (*site, stored) {
	var old stored
	if err := json.Unmarshal(must(os.ReadFile("testdata/v1.json")), &old); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, func(o *Options) { o.Secrets = []string{"a newer " + secret, secret} })
	for key, text := range old.Redis {
		must(s.replicas[0].opts.Redis.Set(t.Context(), key, text, 0).Result())
	}
	for _, replica := range s.replicas {
		replica.now = func() time.Time { return old.Time }
	}
	s.provider.sessions = old.Sessions
	s.cookies.SetCookies(must(url.Parse(issuerURL)), old.Cookies)
	return s, old
}

func TestVersion1StillOpensUnderAPreviousSecret(t *testing.T) {
	t.Parallel()
	s, old := siteOfVersion1(t)
	s.want(s.refresh(old.Spent, ""), "pay refund")
	s.want(s.refresh(old.Refresh, ""), "pay refund")
	s.want(s.redeem(old.Code, ""), "pay refund")
	for _, address := range []string{old.Callback, old.Consent} {
		s.want(s.redeem(s.follow(s.follow(get(address)).form("")).answer.Get("code"), ""), "pay")
	}
	wantText(t, s.send(get(issuerURL+"/keys")).Body.String(), fmt.Sprintf(`"kid":%q`, old.KeyID))
}

func TestSigningOutEndsASignInOfVersion1(t *testing.T) {
	t.Parallel()
	s, old := siteOfVersion1(t)
	must(SignOut(t.Context(), s.replicas[0].opts.Redis, "clerk"))
	s.want(s.refresh(old.Refresh, ""), "invalid_grant")
}

// storedAccount is what one person's connection and sign-in left in Redis, and at the tracker.
type storedAccount struct {
	Time     time.Time
	Redis    map[string]string
	Sets     map[string][]string
	Sessions map[string]bool
	Token    string
}

func TestAStoredAccountIsLentRefreshedAndSignedOut(t *testing.T) {
	t.Parallel()
	var old storedAccount
	if err := json.Unmarshal(must(os.ReadFile("testdata/accounts.json")), &old); err != nil {
		t.Fatal(err)
	}
	s, p := withAccounts(t)
	client := s.replicas[0].opts.Redis
	for key, text := range old.Redis {
		must(client.Set(t.Context(), key, text, 0).Result())
	}
	for key, members := range old.Sets {
		for _, member := range members {
			must(client.ZAdd(t.Context(), key, redis.Z{Member: member, Score: float64(old.Time.Add(time.Hour).UnixMilli())}).Result())
		}
	}
	s.pass(time.Until(old.Time))
	p.sessions = old.Sessions
	if first := s.wantToken("write", ""); first != old.Token || s.wantToken("write", first) == first {
		t.Errorf("got %s, want %s and then a new one", first, old.Token)
	}
	if got := must(SignOut(t.Context(), client, "clerk")); got != (SignedOut{SignIns: 1, Accounts: 1}) {
		t.Errorf("signing out removed %+v", got)
	}
}
