package signin

import "context"

// TryCredentials is that of codeflow.Client.
func (c *Client) TryCredentials(ctx context.Context) error {
	flow, err := c.flow(ctx)
	if err != nil {
		return err
	}
	return flow.TryCredentials(ctx)
}
