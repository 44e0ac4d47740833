package loginserver

import (
	"context"
	"fmt"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/config"
)

// idJAG takes assertions from the provider at which people sign in, so that a person has one subject.
func (p provider) idJAG(section *config.IDJAG) *login.IDJAG {
	if section == nil {
		return nil
	}
	assertions := p.client.Assertions(p.log)
	return &login.IDJAG{
		MayOmitGroups: section.MayOmitGroups, MayOmitEmail: section.MayOmitEmail,
		Verify: func(ctx context.Context, assertion string) (login.Person, error) {
			caller, err := assertions.Person(ctx, assertion)
			if found, _ := p.section.Further.Of(caller.Claims); err == nil && !section.MayOmitOthers && len(found) < len(p.section.Further) {
				err = fmt.Errorf("%w: the assertion lacks a claim of login.provider.claims.others; have the provider send it, or see login.id_jag.may_omit", login.ErrRefused)
			}
			return p.personOf(caller, err)
		},
	}
}
