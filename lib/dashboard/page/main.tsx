import { render } from 'preact';
import { App } from './app.tsx';
import { takeTokenFromAddress } from './connection.ts';

takeTokenFromAddress();
addEventListener('hashchange', () => takeTokenFromAddress() && location.reload());
render(<App />, document.body);
