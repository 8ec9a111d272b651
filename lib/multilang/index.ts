export { shellComponentOf, type ShellComponent } from './shell-component.ts';
